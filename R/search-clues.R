# Starts that the data suggest, with no likelihood. Each function gives a list of values for the
# parameters `at` some positions of the space, whose `rough` is what rough_sample() gives.

# Input by input, the finest variation that stands out from the noise, or else a long length scale.
# It is forward selection of smooth terms in an additive model.
starts_by_roughness <- function(problem, space, at) {
  plan <- problem$plan
  at <- at[space$automatic[at] & space$is_distance[at]]
  entries <- which(plan$scale_at %in% at & entry_levels(plan) == 0)
  entries <- entries[is.na(plan$angle_at[leaf_of_entry(plan)[entries]])]
  columns <- unique(plan$column[entries])
  if (length(columns) < 2 || length(unique(plan$scale_at[entries])) < 2) {
    return(list())
  }
  waves <- do.call(pmax, lapply(space$rough, function(rough) {
    half_waves(rough$points[, columns, drop = FALSE], rough$values)
  }))
  widths <- 2 * apply(space$rough[[1]]$points[, columns, drop = FALSE], 2, stats::IQR)
  finest <- tapply(
    ifelse(waves > 0 & widths > 0, widths / waves, Inf)[match(plan$column[entries], columns)],
    plan$scale_at[entries], min
  )
  at <- as.integer(names(finest))
  if (any(is.finite(finest))) {
    list(
      replace(
        space$value, at, pmin(finest, space$value[at] * ifelse(finest < Inf, 1, idle_stretch))
      )
    )
  }
}

# Long enough to leave the other inputs in peace, and short enough to have a slope.
idle_stretch <- 6

# Twice the log likelihood ratio that a smooth term needs, beyond what chance gives.
least_evidence <- 8

# For each column, how many of the half waves of a cosine series in its ranks the `values` need.
half_waves <- function(points, values) {
  size <- length(values)
  counts <- 2^(0:5)[2^(0:5) <= size / 4]
  waves <- double(ncol(points))
  basis <- sqrt(2 / size) * cospi(outer((seq_len(size) - 0.5) / size, seq_len(max(counts, 0))))
  orders <- lapply(seq_along(waves), function(k) order(points[, k]))
  # Among ties, the order of the rows must not count.
  ties <- lapply(
    seq_along(waves), function(k) if (anyDuplicated(points[, k])) match(points[, k], points[, k])
  )
  tied_mean <- function(values, ties) {
    if (is.null(ties)) {
      values
    } else {
      (rowsum(values, ties, FALSE) / tabulate(ties)[unique(ties)])[match(ties, unique(ties))]
    }
  }
  values <- values - mean(values)
  for (round in seq_len(if (length(counts) > 0) min(length(waves), 10) else 0)) {
    open <- which(waves == 0)
    sorted <- vapply(open, function(k) tied_mean(values, ties[[k]])[orders[[k]]], values)
    terms <- crossprod(basis, sorted)
    explained <- (outer(counts, seq_len(ncol(basis)), `>=`) %*% terms^2) / sum(values^2)
    ratio <- pmax(explained / counts / pmax(1 - explained, 1e-9) * (size - counts), 1)
    evidence <- -size * log(pmax(1 - explained, 1e-9)) - counts * (1 + log(ratio))
    if (!isTRUE(max(evidence) > least_evidence)) break
    best <- arrayInd(which.max(evidence), dim(evidence))
    column <- open[[best[[2]]]]
    own <- seq_len(counts[[best[[1]]]])
    waves[[column]] <- length(own)
    values[orders[[column]]] <- values[orders[[column]]] -
      basis[, own, drop = FALSE] %*% terms[own, best[[2]]]
  }
  waves
}

most_periods_tried <- 3

# The highest peaks of a periodogram, within the kind's reach of each given period.
starts_by_periodogram <- function(problem, space, at) {
  plan <- problem$plan
  unlist(recursive = FALSE, lapply(at, function(position) {
    is_own <- leaf_of_entry(plan) == plan$parameters$leaf[[position]] & entry_levels(plan) == 0
    band <- space$value[[position]] * space$reach[[position]]^c(-1, 1)
    band <- c(max(band[[1]], space$lower[[position]]), min(band[[2]], space$upper[[position]]))
    series <- unlist(recursive = FALSE, lapply(space$rough, function(rough) {
      lapply(plan$column[is_own], function(k) list(time = rough$points[, k], values = rough$values))
    }))
    lapply(strongest_periods(series, band), function(period) replace(space$value, position, period))
  }))
}

# A cycle need not be a sine, so each period has the power of its first harmonics (Schuster's
# periodogram, of values binned for the FFT).
strongest_periods <- function(series, band) {
  harmonics <- 3
  width <- band[[1]] / (8 * harmonics)
  span <- max(vapply(series, function(own) diff(range(own$time)), 0), 0)
  # Padding gives several frequencies to each peak. The longest series are folded.
  bins <- 2^min(max(ceiling(log2(4 * harmonics * span / width)), 10), 21)
  power <- 0
  for (own in series) {
    bin <- floor((own$time - min(own$time)) / width) %% bins + 1
    sums <- replace(double(bins), unique(bin), rowsum(own$values, bin, FALSE))
    power <- power + Mod(stats::fft(sums))^2 / max(sum(own$values^2), 1e-300)
  }
  cycles <- seq(ceiling(bins * width / band[[2]]), bins * width / band[[1]] + 1)
  if (length(cycles) < 3 || length(series) == 0) {
    return(double())
  }
  total <- rowSums(matrix(power[outer(cycles, seq_len(harmonics)) + 1], length(cycles)))
  peaks <- which(diff(sign(diff(total))) < 0) + 1
  bins * width / cycles[utils::head(peaks[order(-total[peaks])], most_periods_tried)]
}
