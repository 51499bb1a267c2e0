all_rules <- c(rules_of_any_shape, rules_of_wide_shapes)

is_sampled <- function(rule) identical(rule[[1]], quote(sampled))

test_that("every rule agrees with finite differences on the host, and with mixed operands", {
  for (rule in own_part(all_rules)) {
    local_rule_seed(rule)
    used <- intersect(c("x", "y", "a", "k", "v", "u", "s"), all.vars(rule))
    expect_rule(rule, 4, 3, on_device = NULL)
    for (name in if (length(used) > 1) used) {
      on_device <- sample(c("x", "y", "a", "k"), 2)
      # These cannot put a gpu_matrix into a plain matrix.
      if (any(c("log", "[<-", "[[<-", "replace") %in% all.names(rule))) {
        if (name == "v") next
        on_device <- c(on_device, intersect(name, c("x", "a")))
      }
      expect_rule(rule, 3, 4, on_device = on_device, constant = name)
    }
  }
})

test_that("so does every rule that needs a scope, whichever of its variables are tracked", {
  for (rule in own_part(rules_on_host)) {
    expect_rule(rule, 4, 3, on_device = NULL)
    used <- intersect(c("x", "y", "a", "k", "v", "u", "s"), all.vars(rule))
    for (name in if (length(used) > 1) used) expect_rule(rule, 5, 4, "full", NULL, name)
  }
})

test_on_devices("every rule agrees with finite differences, over views and shapes", {
  tile <- usage()$block_size
  if (is_slow_to_build()) {
    for (rule in own_part(Filter(is_sampled, all_rules))) expect_rule(rule, tile + 1, 3, "lower")
  } else {
    for (rule in own_part(all_rules)) {
      local_rule_seed(rule)
      for (view in if ("a" %in% all.vars(rule)) all_views else "full") expect_rule(rule, 6, 4, view)
      if ("a" %in% all.vars(rule) || "k" %in% all.vars(rule) || is_sampled(rule)) {
        expect_rule(rule, tile + 1, 3, sample(all_views, 1))
      }
    }
    for (rule in own_part(rules_of_any_shape)) {
      local_rule_seed(rule)
      shape <- list(c(1, 1), c(1, 3), c(3, 1))[[sample.int(3, 1)]]
      expect_rule(rule, shape[[1]], shape[[2]], sample(all_views, 1))
    }
  }
})

test_that("the check of a rule notices a wrong one", {
  wrong <- quote(gpu_primitive(exp, function(bar, result, x) list(bar * result * 1.001))(x))
  expect_failure(expect_rule(wrong, 4, 3), "x is off by")
})

test_that("the check of a rule is not misled by nearly equal eigenvalues", {
  # With constants added, `k` has eigenvalues 1e-5 apart wherever it starts.
  start <- NULL
  crowded <- function(k) {
    start <<- start %||% k
    k - start + diag(1e-5 * seq_len(nrow(k)))
  }
  expect_rule(bquote(eigen(.(crowded)(k), TRUE)$values), 4, 3, on_device = NULL)
})

test_that("every operation has an entry, or is known to need none", {
  package <- asNamespace("gpugp")
  classes <- c("gpu_matrix", "gpugp_value", "gpu_tracked")
  registered <- getNamespaceInfo(package, "S3methods")
  generics <- c(registered[registered[, 2] %in% classes, 1], getGenerics(package)@.Data)
  groups <- c("Ops", "Arith", "Compare", "Logic", "Math", "Math2", "Summary")
  operations <- c(
    unlist(generics), unlist(lapply(groups, getGroupMembers, recursive = TRUE)),
    grep("^(gpu_|cov_|gp_cov$|gp_loglik$)", getNamespaceExports(package), value = TRUE)
  )
  without_slope <- c(
    "all", "any", "all.equal", "anyNA", "as.integer", "as.logical", "dim", "dimnames", "format",
    "is.finite", "is.infinite", "is.na", "is.nan", "isSymmetric", "length", "names", "print",
    "show", "str", "which", "which.max", "which.min", "xtfrm", "gpu_view", "gpu_precision",
    "gpu_free"
  )
  refused <- c(
    "$", "Complex", "as.ts", "chisq.test", "lag", "lengths", "seq",
    "summary", "time", "ts", "type.convert", "unique", "window", "gpu_chol_adjoint"
  )
  not_operations <- c(
    "coerce", "gpu_device", "gpu_devices", "gpu_gradient", "gpu_hessian", "gpu_memory",
    "gpu_objective", "gpu_profile", "gpu_selftest", "gpu_use", "gpu_wait"
  )
  entered <- unlist(lapply(c(all_rules, rules_on_host), all.names))
  entered <- c(entered, "as.data.frame", "as.double", "as.list")
  missing <- setdiff(operations, c(groups, entered, without_slope, refused, not_operations))
  expect_identical(missing, character())
})
