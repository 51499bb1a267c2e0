# When R's dispatch evaluates an argument that fails, it raises a plain error in its place, and the
# class is lost. So each generic that stands in for a base function evaluates its arguments first.
evaluating_first <- function(generic) {
  dispatched <- generic@signature[seq_len(environment(generic)$.SigLength)]
  forcing <- lapply(lapply(setdiff(dispatched, "..."), as.name), function(argument) {
    bquote(if (!missing(.(argument))) .(argument))
  })
  plain <- generic@.Data
  body(plain) <- as.call(c(quote(`{`), forcing, body(generic)))
  environment(plain) <- environment(generic)
  generic@.Data <- plain
  generic
}

# R puts its own copy of each generic in the namespace as it loads, and this runs after that.
#' @importFrom methods setLoadActions
setLoadActions(evaluate_arguments_first = function(namespace) {
  for (name in intersect(methods::getGenerics(namespace)@.Data, names(namespace))) {
    if (isS4(namespace[[name]])) namespace[[name]] <- evaluating_first(namespace[[name]])
  }
})
