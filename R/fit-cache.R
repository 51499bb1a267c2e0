# Fits leave their factors on the device, but only the latest few and only while they are small
# beside its memory. Any that is dropped is rebuilt when it is next needed.

most_cached_factors <- 4
cached_share_of_memory <- 1 / 8

cell_bytes <- function(model) if (model$settings$precision == "single") 4 else 8

# At most: a back end may store only half.
factor_bytes <- function(model) cell_bytes(model) * nrow(model$points)^2

device_usage <- function(model) native_usage(model_place(model), FALSE)

cached_besides <- function(model) {
  Filter(function(entry) {
    engine <- native_referent(entry$reference)
    native_is_held(engine) && !identical(engine, model$engine)
  }, session$factors)
}

drop_factors <- function(entries) {
  for (entry in entries) native_release(native_referent(entry$reference))
}

# Drops the oldest factors, to leave room for this model's.
make_room_for <- function(model) {
  others <- cached_besides(model)
  bytes <- factor_bytes(model) + cumsum(vapply(others, `[[`, 0, "bytes"))
  room <- cached_share_of_memory * device_usage(model)$limit
  drop_factors(others[seq_along(others) >= most_cached_factors | bytes > room])
}

remember_factor <- function(model) {
  latest <- session$factors[[1]]
  if (is.null(latest) || !identical(native_referent(latest$reference), model$engine)) {
    entry <- list(reference = native_weak_reference(model$engine), bytes = factor_bytes(model))
    session$factors <- c(list(entry), cached_besides(model))
  }
  model$device <- gpu_device()
}

# Runs `work()`, and once more without the other fits' factors if memory runs out.
with_room <- function(model, work) {
  tryCatch(work(), gpugp_out_of_memory = function(error) {
    others <- cached_besides(model)
    if (length(others) == 0) stop(error)
    drop_factors(others)
    work()
  })
}

has_factor <- function(fit) {
  is_factored_at(fit$model, fit$theta) && identical(fit$model$device, gpu_device())
}

# Readies the device's part of a model for work at any parameters.
claim_engine <- function(model) {
  if (!identical(model$device, gpu_device())) release_model(model)
  if (is_vecchia(model)) {
    # It holds no factor, and its engine waits for the parameters.
    model$device <- gpu_device()
    return(invisible())
  }
  if (!native_is_held(model$engine)) make_room_for(model)
  with_room(model, function() model_engine(model))
  remember_factor(model)
}

# The device's part of a fit, factored.
factored_engine <- function(fit) {
  model <- fit$model
  claim_engine(model)
  if (!has_factor(fit)) {
    # A matrix on the edge of singularity may factor on one device and not on another.
    before <- model$jitter
    with_room(model, function() evaluate_with_jitter(model, fit$plan, fit$theta))
    if (model$jitter > before) warn_of_jitter(model$jitter)
  }
  model$engine
}

#' Give back the device memory of fits
#'
#' The latest few fits keep their Cholesky factors on the device, so that standard errors and
#' simulations need no new factorisation. Later fits drop them as needed, and so does the garbage
#' collector. `gp_release()` drops them now, to make room for other work. The fits stay valid.
#'
#' @param fit A fit from [gp_fit()], or `NULL` for all.
#' @return `NULL`, invisibly.
#' @examples
#' fit <- gp_fit(dist ~ speed, cars)
#' gp_release(fit)
#' predict(fit, data.frame(speed = 10), se.fit = TRUE)
#' @export
gp_release <- function(fit = NULL) {
  if (is.null(fit)) drop_factors(session$factors) else release_model(check_fit(fit)$model)
  invisible()
}
