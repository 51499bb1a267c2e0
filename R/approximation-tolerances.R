# Every tolerance of a family's likelihood and posterior.

# Gains are in the log likelihood. A pair is for double precision, and then for single.
tolerances <- list(
  # The mode. Laplace's determinant moves in step with it, so that needs twice the digits.
  most_newton_steps = 200, mode_gain_for_each_row = c(1e-21, 1e-11),
  # Under this, the errors of the integrals may hide what a step gains.
  hidden_gain = c(1e-10, 1e-3),
  # A prior precision of the trend that is too weak to notice, unless the data set it no bound. A
  # direction with this standard deviation, or more, is held by that alone.
  penalty = 1e-13, loose_spread = 1e4,
  # So little precision, times the variance, changes nothing. It keeps a site's noise finite, and
  # under propagation leaves digits from which to read the site's variance.
  least_laplace_precision = 1e-18, least_site_precision = c(1e-12, 1e-5),
  # A clipped site still pulls on the mean, so its variance needs more of them.
  clipped_precision = 1e-4,

  # Sweeps end at this mismatch, which leaves a millionth of a typical slope in the gradient.
  mismatch = c(2e-14, 1e-7), mismatch_for_each_row = c(1e-16, 1e-9),
  # Or at this, for a posterior that is mixed with those at other parameters.
  mixed_mismatch = 1e-7,
  # They fail after this many, or this many that do not halve it.
  most_sweeps = 200, idle_sweeps = 15,
  # Where the value is not stationary, it has the mismatch's square root for its error.
  unstationary_mismatch = 1e-21,
  # In a search they end at these shares of its tolerance, or of the last change in the value. A
  # point that has fallen by more than `great_fall` will not be kept, and may be rougher.
  search_share = 0.1, stride_share = 1e-4, most_stride_mismatch = 0.1, fall_share = 0.02,
  great_fall = 10,
  # With a solver that has random error, at this share of that.
  resolution_share = 1e-3,
  # A sweep's mode is found to this share of the last mismatch, and a warm start's to this gain.
  mode_share = 1e-6, cold_mismatch_for_each_row = 10, first_mode_gain = 1e-8,
  # Where sweeps stop gaining, rounding errors may excuse this much for each site that the data fix.
  stalled_mismatch = c(1e-9, 1e-4), stalled_sweeps = c(stationary = 4, other = 12),
  remembered_sweeps = 8, much_worse = 10,
  # A cavity keeps at least this share of the marginal's precision, and has at least this share of
  # the variance of its likelihood's peak. The value is stationary in both.
  least_cavity_precision = c(1e-9, 1e-5), least_cavity_variance = 1e-6,
  # Beside negative curvatures, it has at most this many times the prior's variance.
  widest_cavity = 10,

  # Central differences, as shares of a parameter and of the width of a row's peak.
  parameter_step = 1e-4, eta_step = 0.01,
  # Beyond this, a function that is NaN is taken to have overflowed.
  largest_ordinary_eta = 30,
  # A log density as far as this below its peak may be too coarse to integrate.
  steep_density = 1e9,
  # An impossible row is pulled back by this many times its peak's curvature.
  impossible_pull = 1e4,

  # A posterior with less skewness than this is normal enough for its neighbours, and for itself.
  # Above the variance, an exponential's mean depends on the tail even so.
  abnormality = 0.03, own_abnormality = 1e-3, largest_tame_variance = 1,
  # How many bundles correct a new point, and the least squared correlation with it that counts.
  correcting_bundles = 5, least_shared_variance = 0.02
)

# One of those that depend on the precision.
tolerance_for <- function(latent, name) tolerances[[name]][[1 + latent$is_single]]
