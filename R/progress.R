shows_progress <- function() interactive()

# A function that reports more of the `total` as done. The bar appears only if that takes
# a few seconds, and ends with the caller's frame.
progress_of <- function(name, total, has_steps = TRUE, frame = parent.frame()) {
  if (!has_steps || !shows_progress()) {
    return(function(more) NULL)
  }
  bar <- cli::cli_progress_bar(name, total = total, auto_terminate = FALSE, .envir = frame)
  # cli redraws on a timer that slow steps would keep missing.
  from <- elapsed_seconds() + getOption("cli.progress_show_after", 2)
  function(more) {
    cli::cli_progress_update(more, id = bar, force = elapsed_seconds() >= from, .envir = frame)
  }
}

prediction_progress <- function(total, has_steps = TRUE, frame = parent.frame()) {
  progress_of("Predicting", total, has_steps, frame)
}
