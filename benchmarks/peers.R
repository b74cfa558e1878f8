# Rscript peers.R JOB FOLDER. Reads FOLDER/values (doubles, samples by genes) and samples.csv, and
# prints the job's seconds and then one number per gene. Loading is not timed.
arguments <- commandArgs(TRUE)
samples <- read.csv(file.path(arguments[2], "samples.csv"))
path <- file.path(arguments[2], "values")
x <- matrix(readBin(path, "double", file.size(path) / 8), nrow(samples))
genes <- seq_len(ncol(x))
suppressMessages({
  library(survival)
  library(limma)
  library(mclust)
  library(maxstat)
  library(samr)
})

count_peaks <- function(values) {
  y <- density(values)$y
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
    x <- log2(x + 1)
    control <- coxph.control()
    sapply(genes, function(i) {
      coxph.fit(cbind(x[, i], covariates), y, NULL, NULL, NULL, control, NULL, "efron", NULL,
                resid = FALSE)$coefficients[1]
    })
  },
  maxstat_once = function() sapply(genes, function(i) unname(best_cut(i, "Lau94")$statistic)^2),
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
  bimodality = function() {
    sapply(genes, function(i) {
      kept <- x[x[, i] >= 0.02, i]
      peaks <- if (length(kept) >= 50) count_peaks(kept) else NA
      if (isTRUE(peaks > 1)) Mclust(kept, peaks + 1, "V", verbose = FALSE)
      peaks
    })
  }
)

by_gene <- t(x)
own <- samples[setdiff(names(samples), c("months", "event", "is_tumor", "factor"))]
covariates <- if (length(own)) model.matrix(~., own)[, -1]
design <- cbind(1, samples$is_tumor, covariates)
logs <- log2(by_gene + 1)
# The quick jobs run several times, and the best counts.
rounds <- switch(arguments[1], limma = 4, voom = 2, 1)
elapsed <- Inf
for (round in seq_len(rounds)) {
  elapsed <- min(elapsed, system.time(answers <- jobs[[arguments[1]]]())[["elapsed"]])
}
cat(format(c(elapsed, answers), digits = 15), sep = "\n")
