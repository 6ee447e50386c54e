// Checks a job, and times it.
#include <algorithm>
#include <cstdio>
#include <random>
#include <stridepack.hpp>
#include <timing.h>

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
    const auto run = [&](int who, long calls) {
        for (const auto move = who ? loops : ours; calls-- > 0;) move(array.data() + offset, packed.data(), indices.data());
    };
    const auto outcome = [&](int who) {
        for (long at = 0; at < elements; at++) array[at] = at % 59;
        for (long at = 0; at < moved; at++) packed[at] = at % 61;
        run(who, 1);
        return std::pair(array, packed);
    };
    if (outcome(0) != outcome(1)) throw std::runtime_error("wrong values in job " + std::to_string(number));

    Times times[2];
    const Race race = race_of(run, 2, 3, 1e-3);
    settle(race, 0), run_race(race, times);
    std::printf("%d %g %g\n", number, times[0].best, times[1].best);
}
