// A halo exchange and a pencil transpose, each checked against plain loops: mpiexec -n 2 ./exchange
// It uses stridepack::View. A std::mdspan or a Kokkos::View goes wherever one of those does.
#include <cstdio>
#include <numeric>
#include <stridepack.hpp>
#include <stridepack_mpi.h>
#include <vector>

using Plane = stridepack::View<double, 2>;
using Box = stridepack::View<double, 3>;

constexpr int n = 24;

static void shift(std::vector<double> &buffer, int to, int from) {
    MPI_Sendrecv_replace(buffer.data(), n * n, MPI_DOUBLE, to, 0, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// The ranks form a ring along the last axis, whose faces are the most scattered.
static bool halo(int rank, int ranks) {
    const int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks, row = n + 2;
    std::vector<double> grid(n * n * row), buffer(n * n);
    std::iota(grid.begin(), grid.end(), rank * 1e6);

    std::vector<double> wanted = grid;
    for (int i = 0; i < n * n; i++) buffer[i] = grid[i * row + n];
    shift(buffer, right, left);
    for (int i = 0; i < n * n; i++) wanted[i * row] = buffer[i], buffer[i] = grid[i * row + 1];
    shift(buffer, left, right);
    for (int i = 0; i < n * n; i++) wanted[i * row + n + 1] = buffer[i];

    // To the right, stridepack packs the face and MPI moves a plain array.
    const auto face = [&](int x) { return Plane{&grid[x], {n, n}, {n * row, row}}; };
    stridepack::pack(face(n), buffer);
    shift(buffer, right, left);
    stridepack::unpack(buffer, face(0));

    // To the left, MPI gets the face as a datatype of its own.
    const stridepack::MpiDatatype type(face(0));
    MPI_Sendrecv(&grid[1], 1, type, left, 0, &grid[n + 1], 1, type, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return grid == wanted;
}

// From pencils along x, which divide y among the ranks, to pencils along y, which divide x and are stored y fastest.
static bool pencils(int rank, int ranks) {
    const int side = n * ranks, block = n * n * n;
    const auto value = [&](int z, int y, int x) { return (z * side + y) * side + x; };
    std::vector<double> along_x(block * ranks), along_y(block * ranks), wanted(block * ranks);
    for (int z = 0; z < n; z++)
        for (int mine = 0; mine < n; mine++)
            for (int all = 0; all < side; all++) {
                along_x[(z * n + mine) * side + all] = value(z, rank * n + mine, all);
                wanted[(z * n + mine) * side + all] = value(z, all, rank * n + mine);
            }

    // Each box has the axes (z, y, x). Only their strides differ.
    std::vector<double> sent(block * ranks), received(block * ranks);
    const auto message = [&](std::vector<double> &all, int peer) { return Box{&all[peer * block], {n, n, n}, {n * n, 1, n}}; };
    for (int peer = 0; peer < ranks; peer++) {
        stridepack::copy(Box{&along_x[peer * n], {n, n, n}, {n * side, side, 1}}, message(sent, peer));
    }
    MPI_Alltoall(sent.data(), block, MPI_DOUBLE, received.data(), block, MPI_DOUBLE, MPI_COMM_WORLD);
    for (int peer = 0; peer < ranks; peer++) {
        stridepack::copy(message(received, peer), Box{&along_y[peer * n], {n, n, n}, {n * side, 1, side}});
    }
    return along_y == wanted;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const bool halos_agree = halo(rank, ranks), pencils_agree = pencils(rank, ranks);
    std::printf("rank %d: the results %s\n", rank, halos_agree && pencils_agree ? "agree" : "differ");
    MPI_Finalize();
    return !(halos_agree && pencils_agree);
}
