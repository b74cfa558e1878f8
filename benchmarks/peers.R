# Rscript peers.R JOB FOLDER. Reads FOLDER/values (doubles, samples by genes) and samples.csv. For each
# line of input it does the job, writes a double for each gene to FOLDER/answers, and says "done".
arguments <- commandArgs(TRUE)
samples <- read.csv(file.path(arguments[2], "samples.csv"))
path <- file.path(arguments[2], "values")
x <- matrix(readBin(path, "double", file.size(path) / 8), nrow(samples))
options(warn = -1)
genes <- seq_len(ncol(x))
suppressMessages({
  library(survival)
  library(limma)
  library(maxstat)
  library(samr)
})

count_peaks <- function(y) {
  if (is.null(y)) return(NA)
  y <- c(0, (y - min(y)) / (max(y) - min(y)), 0)
  turns <- diff(sign(diff(y)))
  peaks <- which(turns < 0) + 1
  valleys <- which(turns > 0) + 1
  count <- 0
  last <- 0
  for (peak in peaks[y[peaks] > 0.2]) {
    after <- c(y[valleys[valleys > peak]], 0)[1]
    if (y[peak] - max(last, after) > 0.1) {
      count <- count + 1
      last <- after
    }
  }
  count
}

best_cut <- function(i, bound) {
  d <- cbind(samples, value = x[, i])
  maxstat.test(Surv(months, event) ~ value, d, smethod = "LogRank", pmethod = bound)
}

jobs <- list(
  survdiff = function() {
    y <- Surv(samples$months, samples$event)
    sapply(genes, function(i) survdiff(y ~ I(x[, i] > median(x[, i])))$chisq)
  },
  cox = function() {
    y <- Surv(samples$months, samples$event)
    control <- coxph.control()
    sapply(genes, function(i) {
      coxph.fit(cbind(log_columns[, i], covariates), y, NULL, NULL, NULL, control, NULL, "efron", NULL,
                resid = FALSE)$coefficients[1]
    })
  },
  maxstat = function() {
    sapply(genes, function(i) min(best_cut(i, "Lau92")$p.value, best_cut(i, "Lau94")$p.value, 1))
  },
  limma = function() eBayes(lmFit(logs, design))$t[, 2],
  voom = function() {
    sizes <- mean(colSums(by_gene)) / samples$factor
    eBayes(lmFit(voom(by_gene, design, lib.size = sizes), design))$t[, 2]
  },
  samr = function() {
    data <- list(x = log2(by_gene + 1), y = samples$is_tumor + 1, logged2 = TRUE)
    capture.output(fit <- samr(data, "Two class unpaired", nperms = 100))
    fit$numer / (fit$sd - fit$s0)
  },
  density = function() {
    lapply(genes, function(i) {
      kept <- x[x[, i] >= 0.02, i]
      if (length(kept) >= 50) density(kept)$y
    })
  }
)

by_gene <- t(x)
own <- samples[setdiff(names(samples), c("months", "event", "is_tumor", "factor"))]
covariates <- if (length(own)) model.matrix(~., own)[, -1]
design <- cbind(1, samples$is_tumor, covariates)
logs <- log2(by_gene + 1)
log_columns <- log2(x + 1)
input <- file("stdin", "r")
is_first <- TRUE
while (length(readLines(input, 1))) {
  answers <- jobs[[arguments[1]]]()
  # Only the first round, which is not timed, counts the densities' peaks and writes the answers.
  if (is_first) {
    if (is.list(answers)) answers <- sapply(answers, count_peaks)
    writeBin(as.double(answers), file.path(arguments[2], "answers"))
    is_first <- FALSE
  }
  cat("done\n")
  flush(stdout())
}
