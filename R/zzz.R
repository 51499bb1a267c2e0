# This file comes last, when every method has been set.

# For each generic that stands in for a base function, code that evaluates the arguments on which it
# dispatches. If one fails inside dispatch, R raises a plain error in its place.
forcing_code <- local({
  namespace <- topenv()
  generics <- intersect(methods::getGenerics(namespace)@.Data, names(namespace))
  lapply(stats::setNames(nm = generics), function(name) {
    methods <- methods::findMethods(name, where = namespace)
    used <- unlist(lapply(methods@signatures, function(classes) which(classes != "ANY")))
    arguments <- setdiff(methods@arguments[seq_len(max(used, 1))], "...")
    lapply(
      lapply(arguments, as.name), function(argument) bquote(if (!missing(.(argument))) .(argument))
    )
  })
})

# R puts its own copy of each generic in the namespace as it loads, and this runs after that. The
# new body also names that copy, so that it survives `formals<-`, as in MASS::fitdistr().
#' @importFrom methods setLoadActions
setLoadActions(evaluate_arguments_first = function(namespace) {
  originals <- new.env(parent = emptyenv())
  for (name in names(forcing_code)) {
    generic <- originals[[name]] <- namespace[[name]]
    if (!isS4(generic)) next
    dispatch <- body(generic)
    if (called_name(dispatch) == "standardGeneric") dispatch[[3]] <- call("[[", originals, name)
    code <- as.call(c(quote(`{`), forcing_code[[name]], dispatch))
    plain <- as.function(c(formals(generic), code), environment(generic))
    namespace[[name]] <- asS4(`attributes<-`(plain, attributes(generic)))
  }
})
