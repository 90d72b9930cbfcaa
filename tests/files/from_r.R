# Writes from_r.rds. Run with R 4.5.3.
trial <- data.frame(
  pain = factor(c("Severe", "None", "Mild", "Moderate", NA), c("None", "Mild", "Moderate", "Severe"), ordered = TRUE),
  visits = c(1L, NA, 3L, 4L, 5L),
  seen = as.Date("2020-01-01") + 0:4
)
trial$smokes <- structure(c(1, 2, 1, 9, 2), labels = c(never = 1, daily = 2, refused = 9), na_values = 9,
                          class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
class(trial) <- c("tbl_df", "tbl", "data.frame")
saveRDS(trial, "from_r.rds")
