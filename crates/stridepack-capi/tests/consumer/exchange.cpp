// The planned exchange, and views as MPI's datatypes, on two ranks or more.
#include <cassert>
#include <cstdio>
#include <stridepack.hpp>
#include <stridepack_mpi.h>
#include <vector>

using stridepack::Exchange;
using stridepack::Op;
using stridepack::Part;
using stridepack::View;

static int rank, ranks;

template <class Call> static int failure_of(Call call) {
    try {
        call();
    } catch (const stridepack::Error &error) {
        return error.code();
    }
    return SPK_OK;
}

static void several_halos() {
    std::vector<double> a{-1, 2. * rank, 2. * rank + 1, -1}, other = a;
    std::vector<int> b(4, 1);
    Exchange plan = Exchange::halo(MPI_COMM_WORLD, a, {2 * rank}, {1}, {2 * ranks}, b);
    plan.start(), plan.wait();
    assert(a[0] == (2 * rank + 2 * ranks - 1) % (2 * ranks) && a[3] == (2 * rank + 2) % (2 * ranks) && other[0] == -1);
    plan.set_arrays(other, b), plan.run();
    assert(other == a);
    plan.run_backwards(Op::sum);
    assert((b == std::vector<int>{1, 2, 2, 1}) && plan.describe().find("bytes by") != std::string::npos);
}

// Rows of doubles are dealt out one at a time, and stored by columns as floats.
static void block_cyclic() {
    const std::vector<double> rows{20. * rank, 20. * rank + 1, 20. * rank + 10, 20. * rank + 11};
    stridepack::SharedArray<float> columns(MPI_COMM_WORLD, 4);
    const View<const double, 2> has{rows.data(), {2, 2}, {2, 1}};
    const View<float, 2> wants{columns.data(), {2, 2}, {2, 1}};
    Exchange plan(MPI_COMM_WORLD, Part(has, {2 * rank, 0}), Part(wants, {0, rank}).along({1, 0}).block_cyclic({1, 1}, {1, ranks}));
    plan.run();
    for (int i = 0; i < 4; i++) assert(columns[i] == static_cast<float>(10 * (rank + i % 2 * ranks) + i / 2));
    assert(failure_of([&] { plan.run_backwards(Op::replace); }) == SPK_ERR_ARGUMENT);
}

static void mistakes() {
    std::vector<double> a(4);
    assert(failure_of([&] { Exchange::halo(MPI_COMM_WORLD, a, {0}, {1}); }) == SPK_ERR_OVERLAP);
    // Only one rank makes each of these.
    const Exchange::List starts(rank == 1 ? 2 : 1, 2 * rank);
    assert(failure_of([&] { Exchange::halo(MPI_COMM_WORLD, a, starts, {1}); }) == SPK_ERR_ARGUMENT);
    assert(failure_of([&] { Exchange(MPI_COMM_WORLD, Part(a, starts), Part(a, starts)); }) == SPK_ERR_ARGUMENT);
}

static void a_view_as_a_datatype() {
    std::vector<int> line(4, rank);
    const stridepack::MpiDatatype type(View<int, 1>{line.data(), {2}, {2}});
    MPI_Bcast(line.data(), 1, type, 0, MPI_COMM_WORLD);
    assert((line == std::vector<int>{0, rank, 0, rank}));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    several_halos(), block_cyclic(), mistakes(), a_view_as_a_datatype();
    std::puts("the results agree");
    return MPI_Finalize();
}
