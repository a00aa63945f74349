// armadillo TYPE STEPS K D FILE: FILE holds k starting means, then the rows, as raw doubles.
// Prints the best time of so many EM steps.
#include <armadillo>
using namespace arma;

template <class Mixture>
double best_time(const Mixture& start, const mat& rows, int steps) {
  double best = datum::inf, spent = 0;
  for (int run = 0; run < 5 && spent < 1; ++run) {
    Mixture mixture = start;
    wall_clock clock;
    clock.tic();
    if (!mixture.learn(rows, start.n_gaus(), eucl_dist, keep_existing, 0, steps, 1e-6, false))
      return datum::nan;
    best = std::min(best, clock.toc());
    spent += clock.toc();
  }
  return best;
}

int main(int, char** argv) {
  const int steps = std::stoi(argv[2]), k = std::stoi(argv[3]), d = std::stoi(argv[4]);
  mat values;
  values.load(argv[5], raw_binary);
  values.reshape(d, values.n_elem / d);
  const mat means = values.head_cols(k), rows = values.tail_cols(values.n_cols - k);
  const rowvec weights(k, fill::value(1.0 / k));
  if (std::string(argv[1]) == "diag") {
    gmm_diag start;
    start.set_params(means, mat(d, k, fill::ones), weights);
    std::cout << best_time(start, rows, steps);
  } else {
    gmm_full start;
    cube covariances(d, d, k);
    covariances.each_slice() = mat(d, d, fill::eye);
    start.set_params(means, covariances, weights);
    std::cout << best_time(start, rows, steps);
  }
}
