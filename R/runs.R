# The numbers 1 to `count`, cut into runs of which only the last may be shorter than `longest`.
runs_of <- function(count, longest) {
  lapply(seq_len(ceiling(count / longest)), function(run) {
    ((run - 1) * longest + 1):min(run * longest, count)
  })
}
