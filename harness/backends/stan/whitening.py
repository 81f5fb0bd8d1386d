"""The Stan text that maps whitened coordinates to the model's own."""

# No name of the model's can take these, since `claim` strips a final underscore.
DATA = """\
int<lower=1> D_;
int<lower=0> S_;
int<lower=0> K_;
vector[D_] mean_;
array[S_] int shared_;
matrix[D_, S_] loading_;
array[K_] vector[D_] weights_;
array[K_, D_] int positions_;
int<lower=0> B_;
int<lower=0> F_;
int<lower=0> T_;
int<lower=0> M_;
int<lower=0> E_;
int<lower=0> P_;
vector[B_] origin_;
vector[B_] kept_;
array[F_] int inner_;
matrix[B_, F_] basis_;
array[T_] int followed_;
matrix[M_, 2 * T_] powers_;
vector[M_] offsets_;
matrix[F_, M_] pulls_;
matrix[E_, M_] entries_;
array[P_] int places_;"""
MAP = """\
// A fixed linear map, so it needs no Jacobian. It leaves z_ close to a unit normal.
vector[D_] free_ = mean_ + loading_ * z_[shared_];
for (k_ in 1:K_) {
  free_ = free_ + weights_[k_] .* z_[positions_[k_]];
}
// In a small model, this straightens the funnels: given the scales, it makes the rest Gaussian.
if (B_ > 0) {
  vector[T_] scales_ = free_[followed_];
  vector[M_] terms_ = exp(powers_ * append_row(scales_, log1p_exp(scales_)) - offsets_);
  vector[E_] precision_ = entries_ * terms_;
  if (P_ > F_) {
    matrix[F_, F_] root_ = cholesky_decompose(to_matrix(precision_[places_], F_, F_));
    vector[F_] shifted_ = mdivide_left_tri_low(root_, pulls_ * terms_) + free_[inner_];
    free_ = origin_ + kept_ .* free_ + basis_ * mdivide_right_tri_low(shifted_', root_)';
    target += -sum(log(diagonal(root_)));  // log Jacobian
  } else {
    vector[F_] moves_ = (pulls_ * terms_ + free_[inner_] .* sqrt(precision_)) ./ precision_;
    free_ = origin_ + kept_ .* free_ + basis_ * moves_;
    target += -0.5 * sum(log(precision_));  // log Jacobian
  }
}"""
# A branch on a parameter saves CmdStan a quarter of its time, and costs stanli as much.
QUICK_LOG_PHI = """\
// The same, but it may skip the work for a tail that nothing is in.
vector quick_log_Phi_(int may_branch, vector x) {
  vector[rows(x)] y;
  if (!may_branch) {
    y = log_Phi(x);
  } else if (dot_self(square(square(x))) < 37.0 ^ 8) {  // min() would lose the fast vector layout
    y = log(erfc(x * (-1 / sqrt2()))) - log2();
  } else {
    y = log_Phi(x);
  }
  return y;
}"""
