/* Short vectors with one size, alignment and set of offsets under every C11 or C++11 compiler, and in Rust.
 *
 * They follow CUDA's rule: two or four lanes are aligned to their size, up to 16 bytes; three lanes to one element.
 * None has padding. spk_long lanes have 64 bits everywhere. */
#ifndef STRIDEPACK_VECTOR_H
#define STRIDEPACK_VECTOR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define SPK_ALIGNAS alignas
#define SPK_ALIGNOF alignof
#define SPK_ASSERT static_assert
#else
#define SPK_ALIGNAS _Alignas
#define SPK_ALIGNOF _Alignof
#define SPK_ASSERT _Static_assert
#endif

#define SPK_VECTOR(name, T, lanes, align, last, ...)                                           \
    typedef struct name { SPK_ALIGNAS(align) T x; T __VA_ARGS__; } name;                       \
    SPK_ASSERT(sizeof(name) == lanes * sizeof(T), #name " has padding");                       \
    SPK_ASSERT(SPK_ALIGNOF(name) == (align), #name " is misaligned; is #pragma pack on?");     \
    SPK_ASSERT(offsetof(name, last) == (lanes - 1) * sizeof(T), #name " has a misplaced lane")

#define SPK_VECTORS(kind, T)                                                                   \
    SPK_VECTOR(spk_##kind##2, T, 2, 2 * sizeof(T), y, y);                                      \
    SPK_VECTOR(spk_##kind##3, T, 3, sizeof(T), z, y, z);                                       \
    SPK_VECTOR(spk_##kind##4, T, 4, sizeof(T) < 4 ? 4 * sizeof(T) : 16, w, y, z, w)

SPK_VECTORS(char, int8_t);
SPK_VECTORS(uchar, uint8_t);
SPK_VECTORS(short, int16_t);
SPK_VECTORS(ushort, uint16_t);
SPK_VECTORS(int, int32_t);
SPK_VECTORS(uint, uint32_t);
SPK_VECTORS(long, int64_t);
SPK_VECTORS(ulong, uint64_t);
SPK_VECTORS(float, float);
SPK_VECTORS(double, double);

#undef SPK_VECTORS
#undef SPK_VECTOR
#undef SPK_ASSERT
#undef SPK_ALIGNOF
#undef SPK_ALIGNAS

#endif
