// Times stridepack's GPU pack beside a device copy, a plain kernel and cudaMemcpy3DAsync, and checks that they agree.
// With no arguments it lists its rows. It prints a line of JSON for each row that they name; table.py makes the table.
#include <cuda_runtime.h>
#include <stridepack.h>
#include <timing.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <set>
#include <string>
#include <vector>

using Work = std::function<void(const char *, char *)>;
using std::to_string;

static cudaStream_t stream;
static std::set<std::string> wanted_rows;

static bool is_wanted(const std::string &name, const char *kind) {
    if (wanted_rows.empty()) printf("%s\t%s\n", name.c_str(), kind);
    return wanted_rows.count(name);
}

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s: %s; %s\n", what, cudaGetErrorString(cudaGetLastError()), spk_last_error());
    exit(1);
}

static unsigned blocks(size_t threads) { return unsigned((threads + 255) / 256); }
__device__ size_t position() { return blockIdx.x * size_t(blockDim.x) + threadIdx.x; }

// Lengths and strides count elements, the last axis varying fastest in the packed bytes.
struct Box { unsigned length[3]; size_t stride[3], start; };
struct Permutation { unsigned length[5]; size_t stride[5], count; };
struct Record { int32_t id; double value; char flag; };

__global__ void nothing() {}

__global__ void fill(uint32_t *words, size_t count) {
    if (size_t i = position(); i < count) words[i] = uint32_t(i * 0x9e3779b97f4a7c15u >> 29);
}

template <class T> __global__ void pack_box(const T *from, T *to, Box box) {
    unsigned i = unsigned(position()), row = i / box.length[2], plane = row / box.length[1];
    if (plane < box.length[0])
        to[i] = from[box.start + plane * box.stride[0] + row % box.length[1] * box.stride[1] + i % box.length[2] * box.stride[2]];
}

template <class T, unsigned RANK> __global__ void permute(const T *from, T *to, Permutation axes) {
    size_t i = position(), at = 0;
    unsigned rest = unsigned(i);
    for (int axis = RANK - 1; axis >= 0; axis--) at += rest % axes.length[axis] * axes.stride[axis], rest /= axes.length[axis];
    if (i < axes.count) to[i] = from[at];
}

template <class T, unsigned WIDTH> __global__ void pack_list(const T *from, T *to, const int *list, unsigned count) {
    if (unsigned i = unsigned(position()); i < count * WIDTH) to[i] = from[size_t(list[i / WIDTH]) * WIDTH + i % WIDTH];
}

__global__ void pack_triangle(const double *from, double *to, size_t side) {
    size_t row = blockIdx.x;
    for (size_t i = threadIdx.x; i <= row; i += blockDim.x) to[row * (row + 1) / 2 + i] = from[row * side + i];
}

__global__ void pack_records(const Record *from, char *to, size_t count) {
    if (size_t i = position(); i < count) memcpy(to + 13 * i, &from[i].id, 4), memcpy(to + 13 * i + 4, &from[i].value, 9);
}

__global__ void pack_migrants(const uint32_t *from, uint32_t *to, const int *list, unsigned count) {
    if (unsigned i = unsigned(position()), word = i % 13; i < count * 13)
        to[i] = from[size_t(list[i / 13]) * 88 + (word < 6 ? word : word < 12 ? word + 2 : 54)];
}

static void finish(int) { require(cudaStreamSynchronize(stream) == cudaSuccess, "a kernel failed"); }

static spk_type *parsed(const std::string &notation) {
    spk_type *type;
    require(!spk_type_parse(notation.c_str(), &type), "bad notation");
    return type;
}

static Work pack_of(const std::string &notation, size_t count, size_t size) {
    return [=, type = parsed(notation)](const char *a, char *b) { require(!spk_gpu_pack(type, count, a, b, size, stream), "pack"); };
}

static void race(const std::string &name, const char *kind, size_t span, size_t size, Work ours, Work hand, Work pitched = nullptr,
                 const std::string &more = "") {
    char *from, *to, *spare;
    require(!cudaMalloc(&from, span + 4) && !cudaMalloc(&to, size) && !cudaMalloc(&spare, size + 4), "no memory");
    // Memory that was never written, or holds zeros, can be faster to read.
    fill<<<blocks(span / 4 + 1), 256, 0, stream>>>((uint32_t *)from, span / 4 + 1);
    fill<<<blocks(size / 4 + 1), 256, 0, stream>>>((uint32_t *)spare, size / 4 + 1);
    std::vector<std::pair<std::string, Work>> all = {
        {"hand", hand},
        {"stridepack", ours},
        {"copy", [&](const char *, char *b) { cudaMemcpyAsync(b, spare, size, cudaMemcpyDeviceToDevice, stream); }},
    };
    if (pitched) all.push_back({"memcpy3d", pitched});
    std::vector<char> wanted, found(size);
    const auto run = [&](int who, long calls) {
        while (calls-- > 0) all[who].second(from, to);
        finish(who);
    };
    for (size_t i = 0; i < all.size(); i++) {
        if (all[i].first == "copy") continue;
        cudaMemsetAsync(to, 0, size, stream), run(i, 1);
        cudaMemcpy(found.data(), to, size, cudaMemcpyDeviceToHost);
        if (i == 0) wanted = found;
        require(found == wanted, (name + ": " + all[i].first + " differs from the hand kernel").c_str());
    }
    Times times[4], queued[2];
    run_race(race_of(run, all.size(), 7, 3e-3), times);
    printf("{\"name\": \"%s\", \"bytes\": %zu, \"kind\": \"%s\"%s", name.c_str(), size, kind, more.c_str());
    for (size_t i = 0; i < all.size(); i++) printf(", \"%s\": %g", all[i].first.c_str(), times[i].median);
    // What a call costs until it is queued, over an empty launch.
    const auto queue_fifty = [&](int who, long) {
        for (int i = 0; i < 50; i++)
            if (who == 0) ours(from, to);
            else nothing<<<1, 32, 0, stream>>>();
    };
    Race calls = race_of(queue_fifty, 2, 7, 0);
    calls.prepare = finish, run_race(calls, queued), finish(0);
    printf(", \"call\": %g}\n", (queued[0].best - queued[1].best) / 50);
    fflush(stdout);
    cudaFree(from), cudaFree(to), cudaFree(spare);
}

template <class T> void strided(const std::string &name, Box box) {
    size_t count = 1, span = box.start + 1, bytes = sizeof(T);
    std::string notation = "byte[" + to_string(bytes) + "]", lengths, strides;
    for (int axis = 2; axis >= 0; axis--) {
        count *= box.length[axis], span += (box.length[axis] - 1) * box.stride[axis];
        notation = "hvector(" + to_string(box.length[axis]) + ", 1, " + to_string(box.stride[axis] * bytes) + ", " + notation + ")";
        lengths = to_string(box.length[axis]) + (axis < 2 ? ", " : "") + lengths;
        strides = to_string(box.stride[axis]) + (axis < 2 ? ", " : "") + strides;
    }
    // It takes rows of bytes: the box's own, or for a face each element.
    bool has_rows = box.stride[2] == 1;
    size_t width = has_rows ? box.length[2] * bytes : bytes, height = box.length[has_rows ? 1 : 2];
    size_t pitch = box.stride[has_rows ? 1 : 2] * bytes, depth = box.length[has_rows ? 0 : 1], plane = box.stride[has_rows ? 0 : 1] * bytes;
    Work pitched = [=](const char *from, char *to) {
        cudaMemcpy3DParms copy = {};
        copy.srcPtr = {(void *)(from + box.start * bytes), pitch, width, depth > 1 ? plane / pitch : height};
        copy.dstPtr = {to, width, width, height}, copy.extent = {width, height, depth}, copy.kind = cudaMemcpyDeviceToDevice;
        require(!cudaMemcpy3DAsync(&copy, stream), "cudaMemcpy3DAsync");
    };
    bool is_pitched = (has_rows || box.length[0] == 1) && (depth == 1 || (plane % pitch == 0 && plane / pitch >= height));
    const char *kind = box.stride[1] == 1 && box.length[1] > 1 ? "permutation" : width >= 128 ? "runs" : "scattered";
    if (!is_wanted(name, kind)) return;
    race(name, kind, span * bytes, count * bytes, pack_of("hindexed_block(1, [" + to_string(box.start * bytes) + "], " + notation + ")", 1, count * bytes),
         [=](const char *from, char *to) { pack_box<<<blocks(count), 256, 0, stream>>>((const T *)from, (T *)to, box); },
         is_pitched ? pitched : nullptr,
         ", \"view\": [" + to_string(bytes) + ", [" + lengths + "], [" + strides + "], " + to_string(box.start) + "]");
}

template <class T, unsigned RANK> void permuted(const std::string &name, const unsigned (&shape)[RANK], const unsigned (&order)[RANK]) {
    if (!is_wanted(name, "permutation")) return;
    Permutation axes = {{}, {}, 1};
    size_t dense[RANK];
    for (int axis = RANK - 1; axis >= 0; axis--) dense[axis] = axes.count, axes.count *= shape[axis];
    std::string notation = "byte[" + to_string(sizeof(T)) + "]", lengths, strides;
    for (int axis = RANK - 1; axis >= 0; axis--) {
        axes.length[axis] = shape[order[axis]], axes.stride[axis] = dense[order[axis]];
        notation = "hvector(" + to_string(axes.length[axis]) + ", 1, " + to_string(axes.stride[axis] * sizeof(T)) + ", " + notation + ")";
        lengths = to_string(axes.length[axis]) + (lengths.empty() ? "" : ", ") + lengths;
        strides = to_string(axes.stride[axis]) + (strides.empty() ? "" : ", ") + strides;
    }
    size_t size = axes.count * sizeof(T);
    race(name, "permutation", size, size, pack_of(notation, 1, size),
         [=](const char *from, char *to) { permute<T, RANK><<<blocks(axes.count), 256, 0, stream>>>((const T *)from, (T *)to, axes); }, nullptr,
         ", \"view\": [" + to_string(sizeof(T)) + ", [" + lengths + "], [" + strides + "], 0]");
}

// The 26 faces, edges and corners of a cube, in one launch beside one launch for each.
static void halo(const std::string &name, unsigned n) {
    if (!is_wanted(name, "scattered")) return;
    size_t p = n + 2, size = 0, starts[] = {1, 1, n};
    const char *slices[] = {"1", "1:-1", "-2"};
    std::vector<Box> boxes;
    std::vector<spk_gpu_region> regions;
    for (unsigned at = 0; at < 27; at++) {
        if (at == 13) continue;
        unsigned x = at / 9, y = at / 3 % 3, z = at % 3;
        Box box = {{x == 1 ? n : 1, y == 1 ? n : 1, z == 1 ? n : 1}, {p * p, p, 1}, (starts[x] * p + starts[y]) * p + starts[z]};
        std::string side = to_string(p), notation = "float64[" + side + ", " + side + ", " + side + "][" + slices[x] + ", " + slices[y] + ", " + slices[z] + "]";
        boxes.push_back(box), regions.push_back({parsed(notation), 1, nullptr, nullptr, 8 * size_t(box.length[0]) * box.length[1] * box.length[2]});
        size += regions.back().packed_len;
    }
    Work ours = [&](const char *from, char *to) {
        for (auto &region : regions) region.base = (void *)from, region.packed = to, to += region.packed_len;
        require(!spk_gpu_pack_batch(regions.data(), regions.size(), stream), "batch");
    };
    race(name, "scattered", 8 * p * p * p, size, ours, [&](const char *from, char *to) {
        for (size_t i = 0; i < boxes.size(); to += regions[i++].packed_len)
            pack_box<<<blocks(regions[i].packed_len / 8), 256, 0, stream>>>((const double *)from, (double *)to, boxes[i]);
    });
}

struct List { std::string text; int *entries; unsigned count; size_t among; };

static List chosen(size_t count, unsigned one_in) {
    std::mt19937 random(1);
    std::vector<int> entries;
    List list = {"", nullptr, unsigned(count), 0};
    for (; entries.size() < count; list.among++)
        if (random() % one_in == 0) entries.push_back(int(list.among)), list.text += to_string(list.among) + ",";
    require(!cudaMalloc(&list.entries, 4 * count) && !cudaMemcpy(list.entries, entries.data(), 4 * count, cudaMemcpyHostToDevice), "no memory");
    return list;
}

// `scale` is 1 for halo sizes, and 16 for 64 MiB and more.
static void every_layout(const std::string &size, unsigned scale) {
    unsigned n = 192 * scale, area = scale * scale;
    size_t p = n + 2, side = 260 * scale, records = 20480 * area;
    strided<double>("x face, " + size, {{1, n, n}, {0, 34 * p, 34}, 1});
    strided<double>("y face, " + size, {{1, n, n}, {0, 34 * p, 1}, p + 1});
    strided<float>("halo of three, " + size, {{n, n / 2 + 32, 3}, {70 * p, 70, 1}, 3});
    strided<double>("interior, " + size, {{2 * area, 128, 128}, {130 * 130, 130, 1}, 130 * 131 + 1});
    strided<double>("cyclic share, " + size, {{1, 4096 * area, 8}, {0, 24, 1}, 0});
    strided<float>("transpose, " + size, {{1, 260 * scale, 260 * scale}, {0, 1, side}, 0});
    strided<double2>("FFT columns, " + size, {{1, 128 * scale, 128 * scale}, {0, 1, 128 * size_t(scale)}, 0});
    strided<float>("xyz to arrays, " + size, {{1, 3, 24000 * area}, {0, 1, 3}, 0});
    strided<uint8_t>("RGB channel, " + size, {{1, 1, 262144 * area}, {0, 0, 3}, 0});
    strided<double>("real parts, " + size, {{1, 1, 32768 * area}, {0, 0, 2}, 0});
    halo("batch of 26, " + size, scale == 1 ? 64 : 512);
    if (std::string name = "mesh points, " + size; is_wanted(name, "scattered")) {
        List list = chosen(22000 * area, 28);
        size_t bytes = 12 * size_t(list.count);
        race(name, "scattered", 12 * list.among, bytes, pack_of("indexed_block(1, [" + list.text + "], float32[3])", 1, bytes),
             [=](const char *a, char *b) { pack_list<float, 3><<<blocks(3 * list.count), 256, 0, stream>>>((const float *)a, (float *)b, list.entries, list.count); });
    }
    if (std::string name = "migrants, " + size; is_wanted(name, "scattered")) {
        List list = chosen(5120 * area, 13);
        size_t bytes = 52 * size_t(list.count);
        race(name, "scattered", 352 * list.among, bytes,
             pack_of("indexed_block(1, [" + list.text + "], resized(0, 352, struct([3, 3, 1], [0, 32, 216], [float64, float64, uint32])))", 1, bytes),
             [=](const char *a, char *b) { pack_migrants<<<blocks(13 * list.count), 256, 0, stream>>>((const uint32_t *)a, (uint32_t *)b, list.entries, list.count); });
    }
    if (std::string name = "records, " + size; is_wanted(name, "scattered"))
        race(name, "scattered", 24 * records, 13 * records, pack_of("struct([1, 1, 1], [0, 8, 16], [int32, float64, char])", records, 13 * records),
             [=](const char *a, char *b) { pack_records<<<blocks(records), 256, 0, stream>>>((const Record *)a, b, records); });
    if (std::string name = "triangle, " + size; is_wanted(name, "runs")) {
        std::string lengths, starts;
        for (size_t row = 0; row < side; row++) lengths += to_string(row + 1) + ",", starts += to_string(row * side) + ",";
        size_t bytes = 4 * side * (side + 1);
        race(name, "runs", 8 * side * side, bytes, pack_of("indexed([" + lengths + "], [" + starts + "], float64)", 1, bytes),
             [=](const char *a, char *b) { pack_triangle<<<unsigned(side), 256, 0, stream>>>((const double *)a, (double *)b, side); });
    }
}

int main(int count, char **words) {
    wanted_rows = {words + 1, words + count};
    require(wanted_rows.empty() || !cudaStreamCreate(&stream), "no GPU");
    every_layout("halo", 1);
    every_layout("large", 16);
    permuted<uint8_t>("byte transpose, large", {12288, 12288}, {1, 0});
    permuted<uint8_t>("odd byte transpose, large", {12001, 9003}, {1, 0});
    permuted<uint16_t>("16-bit transpose, large", {8192, 8192}, {1, 0});
    permuted<uint8_t>("pixels to planes, large", {16, 2160, 1920, 3}, {0, 3, 1, 2});
    permuted<uint16_t>("NCHW to NHWC, large", {128, 256, 56, 56}, {0, 2, 3, 1});
    permuted<float>("short ends reversed, large", {16, 512, 512, 16}, {3, 2, 1, 0});
    permuted<float>("65^4 reversed, large", {65, 65, 65, 65}, {3, 2, 1, 0});
    permuted<float>("96^4 rotated, large", {96, 96, 96, 96}, {1, 3, 0, 2});
    permuted<double>("24^5 reversed, large", {24, 24, 24, 24, 24}, {4, 3, 2, 1, 0});
}
