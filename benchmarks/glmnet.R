# Rscript glmnet.R FOLDER. Prints glmnet's version, and its best seconds for a 10-fold Cox lasso.
suppressMessages(library(glmnet))
folder <- commandArgs(TRUE)[1]
samples <- read.csv(file.path(folder, "samples.csv"))
path <- file.path(folder, "values")
x <- scale(matrix(readBin(path, "double", file.size(path) / 8), nrow(samples)))
y <- survival::Surv(pmax(samples$months, 1e-3), samples$event)
set.seed(1)
fit <- function() cv.glmnet(x, y, family = "cox", nfolds = 10, lambda.min.ratio = 0.1, standardize = FALSE)
cat(format(packageVersion("glmnet")), min(replicate(3, system.time(suppressWarnings(fit()))[["elapsed"]])))
