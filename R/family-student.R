#' @rdname gp_families
#' @include family-definition.R
#' @export
gp_student <- function(df = 4) {
  new_family("gp_student", "identity", df = unname(check_positive(df, "df")))
}

define_student <- function(settings) {
  df <- settings$df
  information <- (df + 1) / (df + 3)
  define_family(
    function(y, eta, noise_sd, row_size) {
      scale <- noise_sd / sqrt(row_size)
      stats::dt((y - eta) / scale, df, log = TRUE) - log(scale)
    },
    parameters = list(noise_sd = function(spread, row_size) {
      lapply(list(start = 0.3, lower = 1e-4, upper = 100), `*`, spread)
    }),
    is_sized = TRUE, row_terms = "dispersion", spacing = 0, peak = function(y, ...) y,
    draw = function(eta, noise_sd, row_size) {
      eta + noise_sd / sqrt(row_size) * stats::rt(length(eta), df)
    },
    cdf = function(y, eta, noise_sd, row_size) stats::pt((y - eta) * sqrt(row_size) / noise_sd, df),
    quantile = function(p, eta, noise_sd, row_size) {
      eta + noise_sd / sqrt(row_size) * stats::qt(p, df)
    },
    variance = function(eta, noise_sd) 1 + 0 * eta, dispersion = function(noise_sd) noise_sd^2,
    inflation = if (df > 2) df / (df - 2) else Inf,
    # Where the noise has lighter tails than df says, a process that fits each row by itself wins by
    # making the noise more normal, and finds no pattern at all.
    handicap = min(0.4 / df, 0.2),
    slopes = function(y, eta, noise_sd, row_size) {
      precision <- row_size / noise_sd^2
      share <- 1 / (df + precision * (y - eta)^2)
      list(
        first = (df + 1) * share * precision * (y - eta), third = 0 * y,
        curvature = (df + 1) * share * precision * (2 * df * share - 1),
        expected = information * precision
      )
    },
    by_parameter = function(y, eta, noise_sd, row_size) {
      share <- 1 / (df + row_size * ((y - eta) / noise_sd)^2)
      list(list(
        density = (df - df * (df + 1) * share) / noise_sd,
        first = -2 * df * (df + 1) * share^2 * row_size * (y - eta) / noise_sd^3,
        curvature = -2 * information * row_size / noise_sd^3
      ))
    },
    # The density's poles are sqrt(df) scales from the line.
    compiled = function(noise_sd, row_size) {
      step <- min(0.18 * sqrt(df), 0.6) * noise_sd / sqrt(row_size)
      list(name = "student", parameters = c(df, noise_sd), step = step)
    }
  )
}

families$gp_student <- list(
  links = "identity", make = function(df = 4) gp_student(df), define = define_student
)
