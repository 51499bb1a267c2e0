# The value of `make()`, which is kept in `store` for as long as `key` stays the same. A failure
# leaves nothing behind.
kept_for <- function(store, name, key, make) {
  if (!identical(store[[name]]$key, key)) {
    store[[name]] <- NULL
    value <- make()
    store[[name]] <- list(key = key, value = value)
  }
  store[[name]]$value
}
