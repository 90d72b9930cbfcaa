"""All wording, tables, figures and documents. Each takes the plain data of a stage."""
