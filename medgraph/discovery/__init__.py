"""Select a graph of a study's variables, and nominate the candidates that carry the treatment's effect.

`method_choice` picks one of three methods: `ordered`, or for an undirected graph `tabular` (categorical columns) or
`nodewise` (any others). Each is a `method.Method`, and gives a `method.SelectedGraph`.
"""
