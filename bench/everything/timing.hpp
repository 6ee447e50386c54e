// Checks a job, and times it as `least_times` in sweep.py does.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <stridepack.hpp>

using namespace stridepack;

static long unknown(long number) {
    asm("" : "+r"(number));
    return number;
}

[[maybe_unused]] static spk_type *parsed(const char *notation) {
    spk_type *type;
    if (spk_type_parse(notation, &type)) throw std::runtime_error(spk_last_error());
    return type;
}

template <class A, class B> using Move = void (*)(A *, B *, const int *);

template <class A, class B>
[[gnu::noipa]] void measure(int number, long elements, long offset, long moved, int rows, Move<A, B> ours, Move<A, B> loops) {
    std::vector<A> array(elements);
    std::vector<B> packed(moved);
    std::vector<int> indices(rows);
    std::generate(indices.begin(), indices.end(), [rows, random = std::minstd_rand()]() mutable { return random() % rows; });
    const auto seconds = [&](long calls, Move<A, B> move) {
        const auto start = std::chrono::steady_clock::now();
        for (long done = 0; done < calls; done++) move(array.data() + offset, packed.data(), indices.data());
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
    };
    const auto outcome = [&](Move<A, B> move) {
        for (long at = 0; at < elements; at++) array[at] = at % 59;
        for (long at = 0; at < moved; at++) packed[at] = at % 61;
        seconds(1, move);
        return std::pair(array, packed);
    };
    if (outcome(ours) != outcome(loops)) throw std::runtime_error("wrong values in job " + std::to_string(number));

    for (double spent = 0; spent < 0.02;) spent += 20 * seconds(20, ours);
    const long calls = std::ceil(0.001 / seconds(2, ours));
    double best[2] = {INFINITY, INFINITY};
    for (int turn = 0; turn < 3; turn++) {
        best[0] = std::min(best[0], seconds(calls, ours));
        best[1] = std::min(best[1], seconds(calls, loops));
    }
    std::printf("%d %g %g\n", number, best[0], best[1]);
}
