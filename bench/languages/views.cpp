// The C++ header beside plain loops that write their target in order. Above 1 is faster.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <stridepack.hpp>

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

template <class Call> static double seconds(std::ptrdiff_t calls, Call call) {
    const auto start = std::chrono::steady_clock::now();
    for (std::ptrdiff_t i = 0; i < calls; i++) call();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

using Triple = std::array<std::ptrdiff_t, 3>;

static double measure(const char *name, Triple shape, Triple from_strides, Triple to_strides) {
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

    const std::ptrdiff_t bytes = 8 * shape[0] * shape[1] * shape[2], calls = std::max<std::ptrdiff_t>(2, 8000000 / std::max<std::ptrdiff_t>(bytes, 400));
    double best[2] = {1e9, 1e9};
    for (int turn = 0; turn < 11; turn++) {
        best[0] = std::min(best[0], seconds(calls, [&] { stridepack::copy(from, to); }));
        best[1] = std::min(best[1], seconds(calls, [&] { plain(from, to); }));
    }
    std::printf("%-26s%12td%12.0f%10.2f\n", name, bytes, 1e9 * best[0], best[1] / best[0]);
    return best[1] / best[0];
}

static void summarise(const char *name, std::vector<double> ratios) {
    std::sort(ratios.begin(), ratios.end());
    const double logs = std::accumulate(ratios.begin(), ratios.end(), 0.0, [](double sum, double it) { return sum + std::log(it); });
    std::printf("%s: mean %.2f, median %.2f, worst %.2f\n", name, std::exp(logs / ratios.size()), ratios[(ratios.size() - 1) / 2], ratios[0]);
}

int main() {
    std::vector<double> faces, permutations;
    std::printf("%-26s%12s%12s%10s\n", "C++", "bytes", "ns", "x loops");
    for (std::ptrdiff_t n : {24, 48, 100, 200}) {
        const std::ptrdiff_t row = n + 2;
        faces.push_back(measure("pack a scattered face", {1, n, n}, {0, n * row, row}, {0, n, 1}));
        faces.push_back(measure("unpack a scattered face", {1, n, n}, {0, n, 1}, {0, n * row, row}));
        faces.push_back(measure("pack a face of rows", {1, n, n}, {0, n * row, 1}, {0, n, 1}));
        faces.push_back(measure("pack two layers", {n, n, 2}, {n * row, row, 1}, {2 * n, 2, 1}));
    }
    for (std::ptrdiff_t n : {8, 20, 64, 200}) {
        const std::ptrdiff_t side = std::lround(std::pow(n, 1.5)) + 1;
        permutations.push_back(measure("transpose", {1, side, side}, {0, 1, side}, {0, side, 1}));
        permutations.push_back(measure("layout_left to _right", {n, n, n}, {1, n, n * n}, {n * n, n, 1}));
        permutations.push_back(measure("pencils", {n, n, n}, {n * n, 1, n}, {n * n, n, 1}));
    }
    summarise("faces", faces);
    summarise("permutations", permutations);
    measure("four elements", {1, 2, 2}, {0, 8, 4}, {0, 2, 1});
}
