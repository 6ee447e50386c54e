// A halo exchange and a pencil transpose, each checked against the global array: mpiexec -n 2 ./exchange
// It uses stridepack::View. A std::mdspan or a Kokkos::View goes wherever one of those does.
#include <cstdio>
#include <stridepack.hpp>
#include <stridepack_mpi.h>
#include <vector>

using Box = stridepack::View<double, 3>;

constexpr int n = 24;
static int first, side;

// The global array has the axes (z, y, x), and is periodic along x.
static double value(int z, int y, int x) { return (z * side + y) * side + (x + side) % side; }

// The ranks form a ring along x, whose faces are the most scattered.
static bool halo() {
    constexpr int row = n + 2;
    std::vector<double> grid(n * n * row), wanted(grid.size());
    for (int i = 0; i < n * n; i++)
        for (int x = 0; x < row; x++) {
            wanted[i * row + x] = value(i / n, i % n, first + x - 1);
            if (1 <= x && x <= n) grid[i * row + x] = wanted[i * row + x];
        }

    const Box box{grid.data(), {n, n, row}, {n * row, row, 1}};
    auto plan = stridepack::Exchange::halo(MPI_COMM_WORLD, box, {0, 0, first}, {0, 0, 1}, {0, 0, side});
    plan.run();
    return grid == wanted;
}

// From pencils along x, which divide y among the ranks, to pencils along y, which divide x and are stored y fastest.
static bool pencils() {
    // The node's other ranks read this one directly.
    stridepack::SharedArray<double> along_x(MPI_COMM_WORLD, n * n * side);
    std::vector<double> along_y(along_x.size()), wanted(along_x.size());
    for (int i = 0; i < n * n; i++)
        for (int all = 0; all < side; all++) {
            along_x[i * side + all] = value(i / n, first + i % n, all);
            wanted[i * side + all] = value(i / n, all, first + i % n);
        }

    const Box has{along_x.data(), {n, n, side}, {n * side, side, 1}}, wants{along_y.data(), {n, side, n}, {n * side, 1, side}};
    stridepack::Exchange plan(MPI_COMM_WORLD, {has, {0, first, 0}}, {wants, {0, 0, first}});
    plan.run();
    return along_y == wanted;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    first = n * rank, side = n * ranks;
    const bool halos_agree = halo(), pencils_agree = pencils();
    std::printf("rank %d: the results %s\n", rank, halos_agree && pencils_agree ? "agree" : "differ");
    MPI_Finalize();
    return !(halos_agree && pencils_agree);
}
