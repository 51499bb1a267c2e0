#' Other base functions on a gpu_matrix
#'
#' These work on a [gpu_matrix()] as they do in base R, and are [differentiable][gpu_tracked].
#' Matrices in their results stay on the device, and vectors are ordinary. For ordinary arguments
#' nothing changes.
#'
#' | Kind | Functions |
#' |---|---|
#' | Shape | [drop()], [matrix()], [outer()], `%o%`, [kronecker()], `%x%`, [tail()], [diff()] |
#' | Vectors | [c()], [append()], [rep()], [rev()], [sort()], [order()], [sample()] |
#' | Choice | [subset()], [ifelse()], [pmax()], [pmin()], [upper.tri()], [lower.tri()] |
#' | Search | [which()], [which.max()], [which.min()], [median()], [quantile()], [summary()] |
#' | Spread | [sd()], [var()], [cov()], [cor()], [cov2cor()], [scale()], [apply()] |
#' | Distance | [norm()], [dist()], [mahalanobis()], [isSymmetric()] |
#' | Quantile | [qnorm()], [qlogis()] |
#' | Special | [beta()], [lbeta()], [choose()], [lchoose()], [besselI()], [besselK()] |
#'
#' So do the density, as [dnorm()], and the distribution function, as [pnorm()], of `beta`, `binom`,
#' `cauchy`, `chisq`, `exp`, `f`, `gamma`, `geom`, `lnorm`, `logis`, `nbinom`, `norm`, `pois`, `t`,
#' `unif` and `weibull`. With `ncp` the host works them out. On a device, a distribution function
#' is `NaN` near its mean if its shapes or counts are past about `1e10`.
#'
#' * `outer()` takes a matrix of one column as a vector. More columns would need an array.
#' * `apply()` runs `sum`, `prod`, `min`, `max`, `range`, `any`, `all`, `mean`, `median`, `var`,
#'   `sd`, `which.min` and `which.max` on the device. Any other function needs the cells on the
#'   host, and is refused if there are more than 65,536.
#' * `cov()` and `cor()` are Pearson's, and not pairwise. `quantile()` is of type 7.
#' * `dist()` is Euclidean, and gives base R's object. [gpu_dist()] stays on the device.
#' * As in base R, `pmax()`, `pmin()` and `ifelse()` take their shape from their first argument, and
#'   the densities from the first of their longest. So `pmax(x, 0)` stays on the device, and
#'   `pmax(0, x)` is a plain vector.
#'
#' @section What R cannot dispatch:
#' Any other function of base, stats or utils gives base R's answer or an error, except these.
#'
#' * Those that describe the object, which is an S4 handle: [class()], [typeof()], [mode()],
#'   [is.matrix()], [is.numeric()] and the other tests of type, [attributes()], [identical()],
#'   [object.size()], [deparse()], [format()], [print()] and [str()].
#' * Those that only set or copy attributes, such as [I()], [noquote()], [unclass()], `levels<-`,
#'   [hasTsp()], [Pair()], [relist()] and [encodeString()].
#' * Those that look only at their first argument, when that is ordinary: `c(1, x)` is a list,
#'   `all.equal(a, x)` reports two types, and [replicate()] and [sapply()] do not simplify.
#' * [expand.grid()], which takes a `gpu_matrix` as a vector without names.
#'
#' `if`, [optim()], `z[i] <- x` and `z[x]`, for an ordinary `z`, cannot read a `gpu_matrix` and
#' raise an error. Give them `drop(x)` or `as.matrix(x)`, even if `x` is a product of 1 x 1.
#'
#' R also cannot dispatch a call that names the package, as in `stats::sd(x)`, or one made inside
#' another package. That is an error, or a copy to the host; `base::drop(x)` gives `x`.
#' A package of your own needs `import(gpugp)` in its NAMESPACE. If 'spam' is attached after gpugp,
#' write `gpugp::backsolve()` and `gpugp::forwardsolve()`.
#'
#' @examples
#' x <- gpu_matrix(as.matrix(trees))
#' cor(x)
#' apply(x, 2, median)
#' which(scale(x) > 2, arr.ind = TRUE)
#' pmin(outer(x[, 1, drop = FALSE], 1:3), 20)
#' @name gpu_matrix-base
#' @aliases gpugp_value-class ifelse,ANY-method pmax,ANY-method pmin,ANY-method
#'   norm,ANY,missing-method
#' @evalRd method_aliases("gpugp_value")
#' @include matrix-class.R
NULL

unsupported <- function(x, ...) stop_unsupported(x)

stop_unsupported <- function(x, fn = NULL) {
  if (is_tracked(x)) stop_untrackable("a tracked value", "here", fn)
  abort(
    "bad_argument", "this is not supported for a gpu_matrix. as.matrix() copies it to the host.",
    fn = fn
  )
}

# Raises if one of the functions made the call, directly or through an internal generic.
refuse_inside <- function(functions, x) {
  for (frame in utils::tail(seq_len(sys.nframe() - 2), 4)) {
    for (name in names(functions)) {
      if (identical(sys.function(frame), functions[[name]])) stop_unsupported(x, name)
    }
  }
}

# This is how base R's ifelse() would copy its test, and lose its shape.
#' @importFrom methods setAs
setAs("gpugp_value", "logical", function(from) {
  bad_argument(
    "base R cannot use a gpu_matrix or a tracked value as a condition. Call ifelse(), pmax() and ",
    "pmin() without `base::`, or use gpu_ifelse()."
  )
})

# Base R would wrap the object in a list, take it for a vector, or fail without saying why.

#' @export
as.list.gpu_matrix <- unsupported

#' @export
unique.gpugp_value <- function(x, incomparables, ...) unsupported(x)

#' @export
Complex.gpugp_value <- function(z) unsupported(z)

#' @method lengths gpugp_value
#' @export
lengths.gpugp_value <- function(x, use.names = TRUE) unsupported(x) # nolint: object_name_linter.

#' @export
seq.gpugp_value <- function(...) unsupported(..1)

#' @importFrom stats as.ts lag time window
#' @export
as.ts.gpugp_value <- unsupported

#' @export
lag.gpugp_value <- unsupported

#' @export
time.gpugp_value <- unsupported

#' @export
window.gpugp_value <- unsupported

#' @importFrom utils type.convert
#' @export
type.convert.gpugp_value <- unsupported

#' @importFrom stats na.exclude na.omit
#' @export
na.omit.gpugp_value <- function(object, ...) {
  if (!anyNA(object)) {
    return(object)
  }
  if (is_on_device(object)) unsupported(object)
  is_whole <- stats::complete.cases(value_of(object))
  if (is_plain_vector(object)) object[is_whole] else object[is_whole, , drop = FALSE]
}

#' @export
na.exclude.gpugp_value <- na.omit.gpugp_value

refusing <- function(original, argument) {
  body(original) <- call("unsupported", as.name(argument))
  environment(original) <- topenv()
  original
}

#' @importFrom stats chisq.test ts
#' @exportMethod chisq.test ts sample
NULL

set_methods("chisq.test", "x", refusing(stats::chisq.test, "x"))
set_methods("ts", "data", refusing(stats::ts, "data"))

# Base R draws from 1:x if x is one number.
set_methods("sample", "x", function(x, size, replace = FALSE, prob = NULL) {
  if (length(x) == 1) unsupported(x)
  x[sample.int(length(x), if (missing(size)) length(x) else size, replace, off_device(prob))]
})
