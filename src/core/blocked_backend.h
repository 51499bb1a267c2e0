#ifndef GPUGP_CORE_BLOCKED_BACKEND_H
#define GPUGP_CORE_BLOCKED_BACKEND_H

#include "core/backend.h"

namespace gpugp {

// The cubic operations, written once by halves. A back end supplies the product and the steps
// that are one block wide. Halving keeps nearly all the work in deep products, and bounds the
// time between two chances to interrupt.
class BlockedBackend : public Backend {
 public:
  void multiply(const Product& product) final;
  void solve_right(const Block& x, const Block& t, Triangle part) final;
  void cholesky(const Block& a) final;
  Block cholesky_with_inverse(const Block& a) final;
  Block invert_transposed(const Block& lower) final;
  void lu(const Block& a, const Block& order) final;

 protected:
  enum class Cut { None, Rows, Columns, Depth };

  // Of the sides marked, the longest that spans several blocks.
  Cut longest_side(const Product& product, bool rows, bool columns, bool depth) const;

  void multiply_in_two(const Product& product, Cut cut, Index middle);

  // Work on a few rows or columns is bound by memory, and a back end may have a quicker way for
  // it. These return whether they have done the work.
  virtual bool multiply_thin(const Product& /*product*/) { return false; }
  virtual bool solve_thin(const Block& /*x*/, const Block& /*t*/, Triangle /*part*/) {
    return false;
  }

  // Likewise, it may do the steps of many blocks at once.
  virtual bool factor_panel(const Block& /*a*/) { return false; }
  // Whether a matrix leaves the device so idle that more work is nearly free.
  virtual bool idles_on(const Block& /*a*/) { return false; }
  // Factors, and multiplies `upper` by inverse(L)'.
  virtual bool factor_and_solve_panel(const Block& /*a*/, const Block& /*upper*/) { return false; }
  virtual bool solve_panel(const Block& /*x*/, const Block& /*t*/, Triangle /*part*/) {
    return false;
  }

  // How to halve a product that is too much for multiply_block().
  virtual Cut choose_cut(const Product& product) = 0;
  virtual void multiply_block(const Product& product) = 0;
  virtual void solve_block(const Block& x, const Block& t, Triangle part) = 0;
  virtual void factor_block(const Block& a) = 0;
  virtual void pivot_block(const Block& a, const Block& order, Index first, Index count) = 0;

  // An upper matrix in the same memory. Its cell (i, j) is zero once lower(j, i) is.
  virtual Block upper_twin(const Block& lower) = 0;
  virtual void set_identity(const Block& square);
  // Copies, and leaves zero behind.
  virtual void move(const Block& to, const Block& from) = 0;

 private:
  struct Inversion {
    Block lower, upper, panel;
  };

  static Index side_for(const Product& product, Cut cut);
  void solve(const Block& x, const Block& t, Triangle part, Accuracy accuracy);
  Block upper_identity(Index size);
  bool inverts_aside(Index size);
  void invert_columns(const Inversion& inversion, Index first, Index count);
  void lu_columns(const Block& a, const Block& order, Index first, Index count);
};

}  // namespace gpugp

#endif
