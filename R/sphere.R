#' Longitude and latitude as an input
#'
#' Places points on a sphere, so that distances are chords, in the units of `radius`. Every
#' covariance is valid in those, the date line and the poles need no care, and over 1,000 km a
#' chord is only 0.1% shorter than the great circle. In a formula the three coordinates are one
#' term, with one length scale.
#'
#' @param lon,lat Degrees. Any longitude will do: -10, 350 and 710 are the same.
#' @param radius By default the Earth's, in kilometres.
#' @return A matrix with the columns `x`, `y` and `z`.
#' @examples
#' dist(sphere(lon = c(179.5, -179.5), lat = c(0, 0)))
#' gp_fit(depth ~ sphere(long, lat), quakes[1:200, ], cov_exponential())
#' @export
sphere <- function(lon, lat, radius = 6371) {
  lon <- unname(check_numeric(lon, "lon"))
  lat <- unname(check_numeric(lat, "lat", length(lon)))
  check_each(lon, !is.infinite(lon), "lon", "finite")
  check_each(lat, is.na(lat) | abs(lat) <= 90, "lat", "from -90 to 90")
  ring <- cospi(lat / 180)
  check_positive(radius, "radius") *
    cbind(x = ring * cospi(lon / 180), y = ring * sinpi(lon / 180), z = sinpi(lat / 180))
}
