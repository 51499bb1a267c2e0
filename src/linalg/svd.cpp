// A square A is P H, with P orthogonal and H symmetric, and then H = V D V' gives A = (P V) D V'
// (Nakatsukasa and Higham, 2013). A tall matrix is first made square by QR.
#include "linalg/svd.h"

#include <algorithm>

#include "core/error.h"
#include "core/evaluate.h"
#include "cpu/decompositions.h"
#include "linalg/algebra.h"
#include "linalg/eigen.h"
#include "linalg/reflections.h"
#include "linalg/scaling.h"

namespace gpugp {
namespace {

// Steps are fitted to no singular value below this, which bounds the condition of what they factor
// by 43. Smaller values grow twelvefold in each step until they get here.
constexpr double kLeastFitted = 0.1;

// x (a + b x^2) / (1 + c x^2), the map of its form that takes [least, 1] closest to 1.
struct Halley {
  explicit Halley(double least) {
    const double square = least * least, d = std::cbrt(4 * (1 - square) / (square * square));
    const double root = std::sqrt(1 + d);
    a = root + std::sqrt(2 - d + 2 * (2 - square) / (square * root));
    b = (a - 1) * (a - 1) / 4;
    c = a + b - 1;
  }
  double operator()(double x) const { return std::min(1.0, x * (a + b * x * x) / (1 + c * x * x)); }

  double a, b, c;
};

Expr shifted(double scale, const Expr& x, double shift) {
  return scale * x + with_view(constant_like(x, shift), View::Diagonal);
}

// Applies the map to the singular values of x, given x'x.
void take_step(const Halley& map, const Block& x, const Expr& squares) {
  Backend& backend = x.backend();
  const Block factor = as_block(cholesky(shifted(map.c, squares, 1)));
  const Block solved = copy_of(read(x), Packing::Full);
  backend.solve_right(solved, factor.t(), Triangle::Upper);
  backend.solve_right(solved, factor, Triangle::Lower);
  assign(x, map.b / map.c * read(x) + (map.a - map.b / map.c) * read(solved));
}

bool all_reach(double least, const Expr& squares) {
  try {
    cholesky(shifted(1, squares, -least * least));
    return true;
  } catch (const NotPositiveDefinite&) {
    return false;
  }
}

struct Polar {
  Block factor;
  bool is_orthogonal;  // if not, it is short along singular values that are lost in rounding
};

Polar polar_factor(const Expr& a) {
  const double norm = std::sqrt(reduce_to_number(a * a, formulas::kSum));
  const double epsilon = epsilon_of(*a->backend);
  Polar polar{copy_of((norm > 0 ? 1 / norm : 0) * a, Packing::Full), false};
  // The least singular value that matters. The norm overstates the largest by up to sqrt(n).
  double least = epsilon / std::sqrt(static_cast<double>(a->rows));
  while (1 - least > 8 * epsilon) {
    const Expr squares = gram(read(polar.factor.t()));
    if (least < kLeastFitted && all_reach(kLeastFitted, squares)) {
      least = kLeastFitted;
      polar.is_orthogonal = true;
    }
    const Halley map(std::max(least, kLeastFitted));
    take_step(map, polar.factor, squares);
    least = map(least);
  }
  return polar;
}

// The orthonormal columns nearest to those of x, with the earlier ones changed least.
Expr orthonormal(const Expr& x) {
  const Householder qr = householder_qr(x);
  std::vector<double> signs = download(diagonal_of(qr.compact));
  for (double& sign : signs) sign = sign < 0 ? -1 : 1;
  return qr.q().columns(x->cols) * across(x, signs);
}

Svd svd_on_device(const Expr& a, bool with_left, bool with_vectors) {
  const Polar polar = polar_factor(a);
  const Expr p = read(polar.factor), h = multiply(transpose(p), a);
  auto [values, right] = symmetric_eigen(0.5 * (h + transpose(h)), with_vectors);
  for (double& value : values) value = std::max(value, 0.0);
  if (!with_left) return {values, nullptr, right};
  const Expr left = multiply(p, right);
  return {values, polar.is_orthogonal ? left : orthonormal(left), right};
}

Svd svd_by_lapack(const Expr& a, bool with_vectors) {
  const cpu::SingularParts parts = cpu::singular_parts(download(a), a->rows, with_vectors);
  if (!with_vectors) return {parts.values, nullptr, nullptr};
  const Expr left = upload(*a->backend, parts.left.data(), a->rows, a->rows);
  const Expr right =
      transpose(upload(*a->backend, parts.right_transposed.data(), a->rows, a->rows));
  const Expr signs = across(right, standard_signs(right));
  return {parts.values, left * signs, right * signs};
}

// The leading part of [x 0; 0 I], or null if that has no columns.
Expr padded(const Expr& x, Index rows, Index cols) {
  if (cols == 0) return nullptr;
  const Expr identity = with_view(constant(*x->backend, rows, rows, 1), View::Diagonal);
  const Expr whole = overlay(identity, x, IndexMap::rows(), IndexMap::cols());
  return read(copy_of(slice(whole, 0, 0, rows, cols), Packing::Full));
}

}  // namespace

Svd singular_decomposition(const Expr& a, Index left_columns, Index right_columns) {
  if (a->rows < a->cols) {
    const Svd turned = singular_decomposition(transpose(a), right_columns, left_columns);
    return {turned.values, turned.right, turned.left};
  }
  const double unit = unit_of(a);
  const Expr scaled = apply(Function::cell_divide, {a, constant_like(a, unit)});
  const Householder qr = a->rows > a->cols ? householder_qr(scaled) : Householder{};
  const Expr square = qr.compact ? qr.r() : read(copy_of(scaled, Packing::Full));
  const bool with_vectors = left_columns > 0 || right_columns > 0;
  Svd svd = is_for_lapack(square) ? svd_by_lapack(square, with_vectors)
                                  : svd_on_device(square, left_columns > 0, with_vectors);
  for (double& value : svd.values) value *= unit;
  svd.right = padded(svd.right, a->cols, right_columns);
  svd.left = padded(svd.left, a->rows, left_columns);
  if (svd.left && qr.compact) svd.left = qr.q().times(svd.left, false);
  return svd;
}

}  // namespace gpugp
