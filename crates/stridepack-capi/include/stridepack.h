/* stridepack: pack and unpack any MPI datatype. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Every function that returns `int` returns SPK_OK, which is 0, or an SPK_ERR_ code. A call that fails has
 * written nothing; spk_last_error() says why it failed. Types may be used from many threads at once.
 *
 * `base` is a type's origin, and may be null where its displacements are absolute addresses. The caller
 * guarantees that the bytes the type names are valid, and apart from the packed buffer.
 *
 * Generated from the library's source: do not edit. */

#ifndef STRIDEPACK_H
#define STRIDEPACK_H

#include <stddef.h>
#include <stdint.h>

/**
 * Success.
 */
#define SPK_OK 0

/**
 * An argument is null or out of range.
 */
#define SPK_ERR_ARGUMENT 1

/**
 * The text is not a valid type.
 */
#define SPK_ERR_NOTATION 2

/**
 * A size or a displacement overflows 64 bits.
 */
#define SPK_ERR_OVERFLOW 3

/**
 * The description is past a limit of size or nesting.
 */
#define SPK_ERR_LIMIT 4

/**
 * A buffer is too short, or a range lies outside the stream.
 */
#define SPK_ERR_BUFFER 5

/**
 * The items to be written overlap.
 */
#define SPK_ERR_OVERLAP 6

/**
 * Working memory could not be had.
 */
#define SPK_ERR_MEMORY 7

/**
 * A `STRIDEPACK_` environment variable has a bad value.
 */
#define SPK_ERR_ENVIRONMENT 8

/**
 * A bug in stridepack.
 */
#define SPK_ERR_INTERNAL 9

/**
 * A datatype.
 */
typedef struct spk_type spk_type;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Reads a type from its notation. The result is committed; release it with `spk_type_free`.
 */
int spk_type_parse(const char *notation, struct spk_type **out);

/**
 * Releases a type. Null is ignored.
 */
void spk_type_free(struct spk_type *type);

/**
 * Gathers `count` items, whose origin is `base`, into `packed`.
 */
int spk_pack(const struct spk_type *type, size_t count, const void *base, void *packed, size_t packed_len);

/**
 * Scatters `count` items from `packed` to the origin `base`.
 */
int spk_unpack(const struct spk_type *type, size_t count, const void *packed, size_t packed_len, void *base);

/**
 * What a status code means. The string is static.
 */
const char *spk_error_string(int code);

/**
 * The cause and the fix of this thread's last failure, or "" if there was none.
 * The string is valid until the thread's next failure.
 */
const char *spk_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* STRIDEPACK_H */
