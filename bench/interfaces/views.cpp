// The C++ header beside plain loops that write their target in order.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <stridepack.hpp>
#include <timing.h>

using Box = stridepack::View<double, 3>;

// The loops know which of their two innermost strides are 1, as those written for one layout would.
template <bool dense_source, bool dense_target> [[gnu::noinline]] static void loops(const Box from, const Box to) {
    for (std::ptrdiff_t i = 0; i < to.extents[0]; i++)
        for (std::ptrdiff_t j = 0; j < to.extents[1]; j++) {
            const double *__restrict source = from.first + i * from.strides[0] + j * from.strides[1];
            double *__restrict target = to.first + i * to.strides[0] + j * to.strides[1];
            for (std::ptrdiff_t k = 0; k < to.extents[2]; k++)
                target[dense_target ? k : k * to.strides[2]] = source[dense_source ? k : k * from.strides[2]];
        }
}

using Triple = std::array<std::ptrdiff_t, 3>;

static void measure(const char *kind, const char *name, Triple shape, Triple from_strides, Triple to_strides) {
    const auto span = [&](Triple strides) {
        return std::inner_product(shape.begin(), shape.end(), strides.begin(), std::size_t{1}, std::plus<>(),
                                  [](auto length, auto stride) { return (length - 1) * stride; });
    };
    std::vector<double> source(span(from_strides)), target(span(to_strides));
    std::iota(source.begin(), source.end(), 1.0);
    const Box from{source.data(), shape, from_strides}, to{target.data(), shape, to_strides};
    const auto plain = to_strides[2] != 1 ? loops<true, false> : from_strides[2] != 1 ? loops<false, true> : loops<true, true>;
    stridepack::copy(from, to);
    const std::vector<double> ours = target;
    std::fill(target.begin(), target.end(), 0.0);
    plain(from, to);
    if (ours != target) throw std::runtime_error("wrong values");

    const auto run = [&](int who, long calls) {
        while (calls-- > 0) who ? plain(from, to) : stridepack::copy(from, to);
    };
    Times times[2];
    run_race(race_of(run, 2, 11, 1e-3), times);
    std::printf("%s\t%s\t%td\t%g\t%g\n", kind, name, 8 * shape[0] * shape[1] * shape[2], times[0].best, times[1].best);
}

int main() {
    for (std::ptrdiff_t n : {24, 48, 100, 200}) {
        const std::ptrdiff_t row = n + 2;
        measure("faces", "pack a scattered face", {1, n, n}, {0, n * row, row}, {0, n, 1});
        measure("faces", "unpack a scattered face", {1, n, n}, {0, n, 1}, {0, n * row, row});
        measure("faces", "pack a face of rows", {1, n, n}, {0, n * row, 1}, {0, n, 1});
        measure("faces", "pack two layers", {n, n, 2}, {n * row, row, 1}, {2 * n, 2, 1});
    }
    for (std::ptrdiff_t n : {8, 20, 64, 200}) {
        const std::ptrdiff_t side = std::lround(std::pow(n, 1.5)) + 1;
        measure("permutations", "transpose", {1, side, side}, {0, 1, side}, {0, side, 1});
        measure("permutations", "layout_left to _right", {n, n, n}, {1, n, n * n}, {n * n, n, 1});
        measure("permutations", "pencils", {n, n, n}, {n * n, 1, n}, {n * n, n, 1});
    }
}
