# All that the R side knows of each family of covariances.

# * `shape`: the name of its extra parameter.
# * `is_stationary`: whether it depends on differences alone.
# * `scale`: what its length scale is compared with: the "distance" between points, their "norm",
#   or a "wave" of height 1, which has no unit. It has no length scale with "none", which reads
#   levels, or with "lag".
# * `axis`: what the search for neighbours makes of its inputs: a "line", a "circle", or a
#   "fallback" line for when there is nothing else.
# * `most_dimensions`: in which it is positive definite.
# * `is_bumpy`: whether its likelihood often has several close peaks along the length scale.
# * `is_tabled`: whether it reads a table between a factor's levels.
# * `extra`: the name of a function of a plan, the leaf's number and a matrix of values, which gives
#   what src/covariance_description.cpp needs of it besides its parameters.
# * `format`: the first saved format that has it.
covariance_family <- function(name, shape = NA_character_, is_stationary = TRUE, scale = "distance",
                              axis = "line", most_dimensions = Inf, is_bumpy = FALSE,
                              is_tabled = FALSE, extra = NA_character_, format = 1L) {
  data.frame(
    name, shape, is_stationary, scale, axis, most_dimensions, is_bumpy, is_tabled, extra, format,
    has_lengthscale = !scale %in% c("none", "lag")
  )
}

tabled_family <- function(name, shape, extra) {
  covariance_family(
    name, shape, FALSE, "none", "fallback", is_tabled = TRUE, extra = extra, format = 3L
  )
}

# In the order of Family in inst/kernels/gp/covariance_formulas.h. Saved plans hold these positions.
covariance_traits <- as.list(rbind(
  covariance_family("matern52"),
  covariance_family("matern32"),
  covariance_family("exponential"),
  covariance_family("gaussian"),
  covariance_family("matern", "nu"),
  covariance_family("rational", "alpha"),
  covariance_family("periodic", "period", scale = "wave", axis = "circle"),
  covariance_family("linear", is_stationary = FALSE, scale = "norm", axis = "fallback"),
  covariance_family("spherical", most_dimensions = 3, is_bumpy = TRUE, format = 2L),
  covariance_family("group", is_stationary = FALSE, scale = "none", axis = "fallback", format = 2L),
  covariance_family(
    "levels",
    is_stationary = FALSE, scale = "none", axis = "fallback", extra = "leaf_loadings", format = 2L
  ),
  covariance_family("distance", format = 2L),
  tabled_family("known", NA_character_, "known_table"),
  tabled_family("car", "dependence", "car_table"),
  tabled_family("bym2", "mixing", "bym2_table"),
  covariance_family("ar1", "correlation", scale = "lag", format = 3L),
  covariance_family("custom", extra = "leaf_formula", format = 3L)
))

covariance_families <- covariance_traits$name

family_trait <- function(family, trait) {
  covariance_traits[[trait]][match(family, covariance_traits$name)]
}

# A trait for each of the plan's leaves, and for each of its entries.
leaf_trait <- function(plan, trait) covariance_traits[[trait]][plan$family + 1L]

entry_trait <- function(plan, trait) rep(leaf_trait(plan, trait), plan$entries)

leaf_of_entry <- function(plan) rep(seq_along(plan$entries), plan$entries)

# For each entry, the number of levels of the factor that it reads, or 0.
entry_levels <- function(plan) plan$levels %||% integer(length(plan$column))
