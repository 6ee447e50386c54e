/* stridepack: pack and unpack any MPI datatype. SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Every function that returns `int` returns SPK_OK, which is 0, or an SPK_ERR_ code. A call that fails has
 * written nothing; spk_last_error() says why it failed. Types may be used from many threads at once.
 *
 * `base` is a type's origin, and may be null where its displacements are absolute addresses. The caller
 * guarantees that the bytes the type names are valid, and apart from the packed buffer.
 *
 * Generated from the library's source: do not edit. */

/* The predefined handles are C casts, which must not trip a C++ program's own -Wold-style-cast. */
#if defined(__cplusplus) && defined(__GNUC__) && __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#ifndef STRIDEPACK_H
#define STRIDEPACK_H

#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

// The predefined types. Those in MPI's standard ABI have its values.
#define SPK_BYTE ((struct spk_type *)583)
#define SPK_PACKED ((struct spk_type *)519)
#define SPK_AINT ((struct spk_type *)513)
#define SPK_COUNT ((struct spk_type *)514)
#define SPK_OFFSET ((struct spk_type *)515)
#define SPK_INT8_T ((struct spk_type *)576)
#define SPK_INT16_T ((struct spk_type *)584)
#define SPK_INT32_T ((struct spk_type *)592)
#define SPK_INT64_T ((struct spk_type *)600)
#define SPK_UINT8_T ((struct spk_type *)577)
#define SPK_UINT16_T ((struct spk_type *)585)
#define SPK_UINT32_T ((struct spk_type *)593)
#define SPK_UINT64_T ((struct spk_type *)601)
#define SPK_C_FLOAT16 ((struct spk_type *)1024)
#define SPK_BFLOAT16 ((struct spk_type *)1025)
#define SPK_FLOAT ((struct spk_type *)528)
#define SPK_DOUBLE ((struct spk_type *)532)
#define SPK_LONG_DOUBLE ((struct spk_type *)544)
#define SPK_C_FLOAT_COMPLEX ((struct spk_type *)530)
#define SPK_C_DOUBLE_COMPLEX ((struct spk_type *)534)
#define SPK_C_LONG_DOUBLE_COMPLEX ((struct spk_type *)548)
#define SPK_SHORT_FLOAT ((struct spk_type *)1026)
#define SPK_C_SHORT_FLOAT_COMPLEX ((struct spk_type *)1027)
#define SPK_C_BOOL ((struct spk_type *)568)
#define SPK_CHAR ((struct spk_type *)579)
#define SPK_WCHAR ((struct spk_type *)572)
#define SPK_SIGNED_CHAR ((struct spk_type *)580)
#define SPK_SHORT ((struct spk_type *)520)
#define SPK_INT ((struct spk_type *)521)
#define SPK_LONG ((struct spk_type *)522)
#define SPK_LONG_LONG ((struct spk_type *)523)
#define SPK_UNSIGNED_CHAR ((struct spk_type *)581)
#define SPK_UNSIGNED_SHORT ((struct spk_type *)524)
#define SPK_UNSIGNED ((struct spk_type *)525)
#define SPK_UNSIGNED_LONG ((struct spk_type *)526)
#define SPK_UNSIGNED_LONG_LONG ((struct spk_type *)527)
#define SPK_CXX_BOOL ((struct spk_type *)569)
#define SPK_CXX_FLOAT_COMPLEX ((struct spk_type *)531)
#define SPK_CXX_DOUBLE_COMPLEX ((struct spk_type *)535)
#define SPK_CXX_LONG_DOUBLE_COMPLEX ((struct spk_type *)549)
#define SPK_CHARACTER ((struct spk_type *)542)
#define SPK_LOGICAL ((struct spk_type *)536)
#define SPK_LOGICAL1 ((struct spk_type *)704)
#define SPK_LOGICAL2 ((struct spk_type *)712)
#define SPK_LOGICAL4 ((struct spk_type *)720)
#define SPK_LOGICAL8 ((struct spk_type *)728)
#define SPK_LOGICAL16 ((struct spk_type *)736)
#define SPK_INTEGER ((struct spk_type *)537)
#define SPK_INTEGER1 ((struct spk_type *)705)
#define SPK_INTEGER2 ((struct spk_type *)713)
#define SPK_INTEGER4 ((struct spk_type *)721)
#define SPK_INTEGER8 ((struct spk_type *)729)
#define SPK_INTEGER16 ((struct spk_type *)737)
#define SPK_REAL ((struct spk_type *)538)
#define SPK_DOUBLE_PRECISION ((struct spk_type *)540)
#define SPK_REAL2 ((struct spk_type *)714)
#define SPK_REAL4 ((struct spk_type *)722)
#define SPK_REAL8 ((struct spk_type *)730)
#define SPK_REAL16 ((struct spk_type *)738)
#define SPK_COMPLEX ((struct spk_type *)539)
#define SPK_DOUBLE_COMPLEX ((struct spk_type *)541)
#define SPK_COMPLEX4 ((struct spk_type *)723)
#define SPK_COMPLEX8 ((struct spk_type *)731)
#define SPK_COMPLEX16 ((struct spk_type *)739)
#define SPK_COMPLEX32 ((struct spk_type *)747)
#define SPK_FLOAT_INT ((struct spk_type *)552)
#define SPK_DOUBLE_INT ((struct spk_type *)553)
#define SPK_LONG_INT ((struct spk_type *)554)
#define SPK_2INT ((struct spk_type *)555)
#define SPK_SHORT_INT ((struct spk_type *)556)
#define SPK_LONG_DOUBLE_INT ((struct spk_type *)557)
#define SPK_2REAL ((struct spk_type *)560)
#define SPK_2DOUBLE_PRECISION ((struct spk_type *)561)
#define SPK_2INTEGER ((struct spk_type *)562)
#define SPK_2COMPLEX ((struct spk_type *)1028)
#define SPK_2DOUBLE_COMPLEX ((struct spk_type *)1029)

// This machine's byte order.
#define SPK_NATIVE_ENDIAN 0

// The least significant byte comes first.
#define SPK_LITTLE_ENDIAN 1

// The most significant byte comes first.
#define SPK_BIG_ENDIAN 2

// The last index varies fastest.
#define SPK_ORDER_C 0

// The first index varies fastest.
#define SPK_ORDER_FORTRAN 1

// One block for each process.
#define SPK_DISTRIBUTE_BLOCK 0

// Blocks dealt to the processes round-robin.
#define SPK_DISTRIBUTE_CYCLIC 1

// Not distributed.
#define SPK_DISTRIBUTE_NONE 2

// The default block size.
#define SPK_DISTRIBUTE_DFLT_DARG -1

// `long double` is `double`.
#define SPK_LONG_DOUBLE_IS_BINARY64 0

// `long double` is the x87's 80 bits in 12 bytes.
#define SPK_LONG_DOUBLE_IS_X87_IN_12 1

// `long double` is the x87's 80 bits in 16 bytes.
#define SPK_LONG_DOUBLE_IS_X87_IN_16 2

// `long double` is IEEE 754 binary128.
#define SPK_LONG_DOUBLE_IS_BINARY128 3

// A predefined type. No integers and no types.
#define SPK_COMBINER_NAMED 0

// No integers.
#define SPK_COMBINER_DUP 1

// Integers: count.
#define SPK_COMBINER_CONTIGUOUS 2

// Integers: count, blocklength, stride.
#define SPK_COMBINER_VECTOR 3

// Integers: count, blocklength, stride.
#define SPK_COMBINER_HVECTOR 4

// Integers: n, n blocklengths, n displacements.
#define SPK_COMBINER_INDEXED 5

// Integers: n, n blocklengths, n displacements.
#define SPK_COMBINER_HINDEXED 6

// Integers: n, blocklength, n displacements.
#define SPK_COMBINER_INDEXED_BLOCK 7

// Integers: n, blocklength, n displacements.
#define SPK_COMBINER_HINDEXED_BLOCK 8

// Integers: n, n blocklengths, n displacements; with n types.
#define SPK_COMBINER_STRUCT 9

// Integers: n, n sizes, n subsizes, n starts, order.
#define SPK_COMBINER_SUBARRAY 10

// Integers: size, rank, n, n gsizes, n distributions, n dargs, n psizes, order.
#define SPK_COMBINER_DARRAY 11

// Integers: lb, extent.
#define SPK_COMBINER_RESIZED 12

// A count that does not exist, as `MPI_UNDEFINED`.
#define SPK_UNDEFINED -1

// Two's complement integers.
#define SPK_CLASS_SIGNED 1

// Unsigned integers.
#define SPK_CLASS_UNSIGNED 2

// IEEE 754 binary numbers.
#define SPK_CLASS_FLOAT 3

// bfloat16.
#define SPK_CLASS_BFLOAT 4

// C's `long double`.
#define SPK_CLASS_LONG_DOUBLE 5

// Two IEEE 754 binary numbers.
#define SPK_CLASS_COMPLEX 6

// Two `long double`s.
#define SPK_CLASS_LONG_DOUBLE_COMPLEX 7

// Truth values.
#define SPK_CLASS_LOGICAL 8

// Text.
#define SPK_CLASS_CHARACTER 9

// `SPK_BYTE`.
#define SPK_CLASS_BYTE 10

// `SPK_PACKED`.
#define SPK_CLASS_PACKED 11

// A value and an index.
#define SPK_CLASS_PAIR 12

// A type of C.
#define SPK_LANGUAGE_C 1

// A type of C++.
#define SPK_LANGUAGE_CXX 2

// A type of Fortran.
#define SPK_LANGUAGE_FORTRAN 3

// A type of every language.
#define SPK_LANGUAGE_ANY 4

// The signatures match.
#define SPK_SIGNATURES_SAME 0

// The first signature matches the start of the second.
#define SPK_SIGNATURES_SHORTER 1

// The second signature matches the start of the first.
#define SPK_SIGNATURES_LONGER 2

// The signatures differ.
#define SPK_SIGNATURES_DIFFER 3

// Success.
#define SPK_OK 0

// An argument is null or out of range.
#define SPK_ERR_ARGUMENT 1

// The text is not a valid type.
#define SPK_ERR_NOTATION 2

// A size or a displacement overflows 64 bits.
#define SPK_ERR_OVERFLOW 3

// The description is past a limit of size or nesting.
#define SPK_ERR_LIMIT 4

// A buffer is too short, or a range lies outside the stream.
#define SPK_ERR_BUFFER 5

// The items to be written overlap one another, or a copy's source.
#define SPK_ERR_OVERLAP 6

// Memory could not be allocated.
#define SPK_ERR_MEMORY 7

// A `STRIDEPACK_` environment variable has a bad value.
#define SPK_ERR_ENVIRONMENT 8

// A bug in stridepack.
#define SPK_ERR_INTERNAL 9

// A copy's source is longer than its target.
#define SPK_ERR_TRUNCATE 10

// The two sides, or a type and its array, have different elements; or a cast cannot take those of one side.
#define SPK_ERR_SIGNATURE 11

// The operation is not defined for one of the type's elements.
#define SPK_ERR_OP 12

// A value does not fit the other representation.
#define SPK_ERR_CONVERSION 13

// The bytes are not a packed description that this release can read.
#define SPK_ERR_DESCRIPTION 14

// An attribute's callback failed, or a call into an MPI.
#define SPK_ERR_CALLBACK 15

// CUDA's driver is not loaded, or is too old.
#define SPK_ERR_NO_GPU 16

// A buffer is in the wrong memory: a stream's GPU cannot reach it, or an exchange was given a GPU's.
#define SPK_ERR_GPU_MEMORY 17

// CUDA's driver failed.
#define SPK_ERR_CUDA 18

// An index in a call such as `spk_pack_at` is out of range.
#define SPK_ERR_INDEX 19

// For integers, and real and complex numbers. Every operation's value is the one in MPI's standard ABI.
#define SPK_SUM 33

// For integers and real numbers.
#define SPK_MIN 34

// For integers and real numbers.
#define SPK_MAX 35

// For integers, and real and complex numbers.
#define SPK_PROD 36

// For integers and bytes.
#define SPK_BAND 40

// For integers and bytes.
#define SPK_BOR 41

// For integers and bytes.
#define SPK_BXOR 42

// For logical types and C's integers.
#define SPK_LAND 48

// For logical types and C's integers.
#define SPK_LOR 49

// For logical types and C's integers.
#define SPK_LXOR 50

// For pairs.
#define SPK_MINLOC 56

// For pairs.
#define SPK_MAXLOC 57

// For every type.
#define SPK_REPLACE 60

// For every type.
#define SPK_NO_OP 61

// A struct that is built a member at a time, by one thread.
typedef struct spk_builder spk_builder;

// Packs and unpacks one type in a peer's representation. It holds its own reference to the type.
typedef struct spk_converter spk_converter;

// A position in the packed stream of some items. One thread may use it at a time. It holds its own reference to the
// type.
typedef struct spk_cursor spk_cursor;

// Identifies one attribute and holds its callbacks, like an MPI keyval.
typedef struct spk_key spk_key;

// A datatype. The predefined ones are the `SPK_` constants above, which need no freeing.
typedef struct spk_type spk_type;

// Called by `spk_type_dup`. To give the new type the attribute, store its value in `*copy` and set `*keep` to 1.
// Return 0 on success.
typedef int (*spk_copy_attribute)(const struct spk_type *original,
                                  void *state,
                                  void *value,
                                  void **copy,
                                  int *keep);

// Called when a value is replaced or deleted, or its type is freed. Returns 0 on success.
typedef int (*spk_delete_attribute)(const struct spk_type *type, void *state, void *value);

// How a machine represents the predefined types, as a number that means the same on every machine. Its bytes,
// from the lowest: 1 if big-endian, else 0; the bytes in `long`, in an address and in `wchar_t`; and an
// `SPK_LONG_DOUBLE_IS_` constant.
typedef uint64_t spk_architecture;

// The callbacks and constants through which `spk_type_export` uses an MPI. Datatypes are passed as Fortran integer
// handles (`MPI_Type_c2f`), and a callback that returns `int` returns 0 on success.
typedef struct spk_mpi_library {
  // Finds the predefined type whose name, such as "MPI_INT", has `len` characters. It fails if there is none.
  int (*predefined)(const char *name, size_t len, int32_t *out);
  // Calls the constructor for an `SPK_COMBINER_`, with its arguments as `MPI_Type_get_contents` lists them.
  int (*construct)(int combiner,
                   const int *integers,
                   const ptrdiff_t *addresses,
                   const int32_t *types,
                   int32_t *out);
  // Stores a type's lower bound, extent and size.
  int (*measure)(int32_t handle, int64_t *out);
  void (*release)(int32_t handle);
  // The values of `MPI_ORDER_C` and `_FORTRAN`.
  int orders[2];
  // The values of `MPI_DISTRIBUTE_BLOCK`, `_CYCLIC`, `_NONE` and `_DFLT_DARG`.
  int distributions[4];
} spk_mpi_library;

// An array with any strides. It is packed with the last index fastest. No datatype is needed: each thread builds and
// caches those of its last 256 layouts. If a view shares memory with the other side of a call, the result is as if the
// source had been read first.
typedef struct spk_view {
  // The address of the first element. It is written through only when the view is a target.
  const void *data;
  // The type of one element.
  const struct spk_type *element;
  size_t rank;
  // For each axis: the number of elements, and the bytes from one to the next, which may be negative or zero.
  const int64_t *lengths;
  const int64_t *strides;
} spk_view;

// One pack or unpack of a batch.
typedef struct spk_gpu_region {
  // The type of the items.
  const struct spk_type *type;
  // The number of items.
  size_t count;
  // The origin of the items.
  void *base;
  // The packed buffer.
  void *packed;
  // The size of the packed buffer in bytes.
  size_t packed_len;
} spk_gpu_region;

// What `spk_gather` reads and `spk_scatter` writes.
typedef struct spk_items {
  // A contiguous array, unless `type` is null.
  const struct spk_view *array;
  // The type of one item, or null for all the elements of `array`. The other members then do not apply.
  const struct spk_type *type;
  // The number of items. Null means 1, except that it is an error if the array holds exactly several numbers,
  // records or whole arrays of the type, since moving only the first is probably a mistake.
  const size_t *count;
  // The byte offset in the array from which the type's displacements count.
  int64_t origin;
  // Null, or a contiguous list of the indices of the items to move, as for `spk_pack_at`. Any item in the array may
  // be named.
  const struct spk_view *indices;
} spk_items;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Makes a key. Either callback may be null; `state` is passed to both.
int spk_key_create(spk_copy_attribute on_copy,
                   spk_delete_attribute on_delete,
                   void *state,
                   struct spk_key **key);

// Releases a key. Attributes already set with it remain, and their callbacks still run. Null is ignored.
void spk_key_free(struct spk_key *key);

// Attaches a value to a type, deleting any earlier value under the same key.
int spk_type_set_attribute(const struct spk_type *type, const struct spk_key *key, void *value);

// Looks up an attribute. Sets `*found` to 1 or 0, and stores the attribute in `*value` if it is found and `value` is
// not null.
int spk_type_get_attribute(const struct spk_type *type,
                           const struct spk_key *key,
                           void **value,
                           int *found);

// Deletes the value under a key, if there is one.
int spk_type_delete_attribute(const struct spk_type *type, const struct spk_key *key);

// As `spk_copy`, but converts each number to the kind that `to_type` holds, in the same pass. Each type holds one
// kind: an integer, a one-byte bool, or a real or complex number of up to double precision. Any other type is
// `SPK_ERR_SIGNATURE`. Integers wrap and reals round to the nearest. A real is truncated to an integer, saturating,
// and a NaN gives 0.
int spk_cast(const struct spk_type *from_type,
             size_t from_count,
             const void *from,
             const struct spk_type *to_type,
             size_t to_count,
             void *to);

// As `spk_cast`, with each side's numbers in the byte order given for it.
int spk_cast_in_orders(int from_order,
                       int to_order,
                       const struct spk_type *from_type,
                       size_t from_count,
                       const void *from,
                       const struct spk_type *to_type,
                       size_t to_count,
                       void *to);

// Declares a buffer's bounds. Under `STRIDEPACK_CHECK=1`, a call whose items lie partly inside the buffer and partly
// outside prints the type and fails with `SPK_ERR_BUFFER`; without the variable this does nothing. Any earlier
// declaration that overlaps this one is forgotten.
int spk_declare_buffer(const void *start,
                       size_t len);

// Forgets the buffer declared at `start`, as when it is freed.
void spk_forget_buffer(const void *start);

// Reads a type from its notation. The result is committed.
int spk_type_parse(const char *notation, struct spk_type **out);

// As `MPI_Type_contiguous`.
int spk_type_contiguous(int64_t count, const struct spk_type *item, struct spk_type **out);

// As `MPI_Type_vector`.
int spk_type_vector(int64_t count,
                    int64_t blocklength,
                    int64_t stride,
                    const struct spk_type *item,
                    struct spk_type **out);

// As `MPI_Type_create_hvector`.
int spk_type_hvector(int64_t count,
                     int64_t blocklength,
                     int64_t stride,
                     const struct spk_type *item,
                     struct spk_type **out);

// As `MPI_Type_indexed`.
int spk_type_indexed(size_t count,
                     const int64_t *blocklengths,
                     const int64_t *displacements,
                     const struct spk_type *item,
                     struct spk_type **out);

// As `MPI_Type_create_hindexed`.
int spk_type_hindexed(size_t count,
                      const int64_t *blocklengths,
                      const int64_t *displacements,
                      const struct spk_type *item,
                      struct spk_type **out);

// As `MPI_Type_create_indexed_block`.
int spk_type_indexed_block(size_t count,
                           int64_t blocklength,
                           const int64_t *displacements,
                           const struct spk_type *item,
                           struct spk_type **out);

// As `MPI_Type_create_hindexed_block`.
int spk_type_hindexed_block(size_t count,
                            int64_t blocklength,
                            const int64_t *displacements,
                            const struct spk_type *item,
                            struct spk_type **out);

// As `MPI_Type_create_struct`.
int spk_type_struct(size_t count,
                    const int64_t *blocklengths,
                    const int64_t *displacements,
                    struct spk_type *const *types,
                    struct spk_type **out);

// As `MPI_Type_create_subarray`. `order` is an `SPK_ORDER_` constant.
int spk_type_subarray(size_t dimensions,
                      const int64_t *sizes,
                      const int64_t *subsizes,
                      const int64_t *starts,
                      int order,
                      const struct spk_type *item,
                      struct spk_type **out);

// As `MPI_Type_create_darray`. `distributions` are `SPK_DISTRIBUTE_` constants.
int spk_type_darray(int64_t size,
                    int64_t rank,
                    size_t dimensions,
                    const int64_t *gsizes,
                    const int *distributions,
                    const int64_t *dargs,
                    const int64_t *psizes,
                    int order,
                    const struct spk_type *item,
                    struct spk_type **out);

// As `MPI_Type_create_resized`.
int spk_type_resized(const struct spk_type *item, int64_t lb, int64_t extent, struct spk_type **out);

// As `MPI_Type_dup`. Each attribute's copy callback decides whether the new type gets it.
int spk_type_dup(const struct spk_type *type, struct spk_type **out);

// Makes a type whose single item is `count` items of `type`. Its extent is `count` times that of `type`.
int spk_type_consolidate(const struct spk_type *type, size_t count, struct spk_type **out);

// Makes an empty builder.
int spk_builder_create(struct spk_builder **out);

// Adds `count` items, the first at `displacement` and each `extent` bytes after the last.
int spk_builder_append(struct spk_builder *builder,
                       const struct spk_type *item,
                       int64_t count,
                       int64_t displacement,
                       int64_t extent);

// The struct of everything appended so far.
int spk_builder_build(const struct spk_builder *builder, struct spk_type **out);

// Frees a builder. Null is ignored.
void spk_builder_free(struct spk_builder *builder);

// This machine's architecture, to send to a peer.
spk_architecture spk_native_architecture(void);

// Makes a converter whose packed streams are in the native representation of the architecture `peer`.
int spk_converter_create(const struct spk_type *type, spk_architecture peer, struct spk_converter **out);

// The bytes that `count` items pack to for the peer.
int spk_converter_size(const struct spk_converter *converter, size_t count, size_t *size);

// As `spk_pack`, into the peer's representation. An integer that does not fit there is `SPK_ERR_CONVERSION`.
int spk_converter_pack(const struct spk_converter *converter,
                       size_t count,
                       const void *base,
                       void *packed,
                       size_t packed_len);

// As `spk_unpack`, from the peer's representation.
int spk_converter_unpack(const struct spk_converter *converter,
                         size_t count,
                         const void *packed,
                         size_t packed_len,
                         void *base);

// Frees a converter. Null is ignored.
void spk_converter_free(struct spk_converter *converter);

// The bytes that `count` items take in external32.
int spk_external32_size(const struct spk_type *type, size_t count, size_t *out);

// As `spk_pack`, into external32. A `long` or a `wchar_t` that does not fit is `SPK_ERR_CONVERSION`.
int spk_pack_external32(const struct spk_type *type,
                        size_t count,
                        const void *base,
                        void *packed,
                        size_t packed_len);

// As `spk_unpack`, from external32.
int spk_unpack_external32(const struct spk_type *type,
                          size_t count,
                          const void *packed,
                          size_t packed_len,
                          void *base);

// Makes a cursor that packs the items at `base`, which must stay valid and unchanged while it is used.
int spk_cursor_for_packing(const struct spk_type *type,
                           size_t count,
                           const void *base,
                           struct spk_cursor **cursor);

// Makes a cursor that unpacks into the items at `base`, which must stay valid until it is freed.
int spk_cursor_for_unpacking(const struct spk_type *type,
                             size_t count,
                             void *base,
                             struct spk_cursor **cursor);

// Packs the next `len` bytes of the stream, or as many as remain. Stores that number in `*done` unless it is null.
int spk_cursor_pack(struct spk_cursor *cursor,
                    void *packed,
                    size_t len,
                    size_t *done);

// Unpacks the next `len` bytes of the stream, or as many as remain. Stores that number in `*done` unless it is null.
int spk_cursor_unpack(struct spk_cursor *cursor,
                      const void *packed,
                      size_t len,
                      size_t *done);

// Writes out any bytes that an unpacking cursor has buffered. For a type that transposes, it buffers data until it has
// whole columns. Reaching the end of the stream and `spk_cursor_free` also flush.
int spk_cursor_flush(struct spk_cursor *cursor);

// Moves a cursor to any byte of its stream, or to the end.
int spk_cursor_seek(struct spk_cursor *cursor, size_t offset);

// The offset of a cursor's next byte, and the bytes left from there. Either pointer may be null.
int spk_cursor_position(const struct spk_cursor *cursor, size_t *offset, size_t *remaining);

// Frees a cursor. Null is ignored.
void spk_cursor_free(struct spk_cursor *cursor);

// A type's `SPK_COMBINER_` constant, and how many integers and types its contents have.
int spk_type_get_envelope(const struct spk_type *type,
                          size_t *integer_count,
                          size_t *type_count,
                          int *combiner);

// The arguments that made a type, as each `SPK_COMBINER_` constant lists them. The caller frees the types.
int spk_type_get_contents(const struct spk_type *type,
                          size_t integer_room,
                          size_t type_room,
                          int64_t *integers,
                          struct spk_type **types);

// Names a type.
int spk_type_set_name(const struct spk_type *type, const char *name);

// Copies a type's name into `buffer`, and stores its length without the terminator in `*len`. Either pointer may be
// null. Fails with `SPK_ERR_BUFFER` if the name and its terminator need more than `room` bytes.
int spk_type_get_name(const struct spk_type *type,
                      char *buffer,
                      size_t room,
                      size_t *len);

// Notation that `spk_type_parse` reads back as the same type; returned as by `spk_type_get_name`.
int spk_type_notation(const struct spk_type *type, char *buffer, size_t room, size_t *len);

// A readable dump of the type's name, constructor tree, bounds and plan; returned as by `spk_type_get_name`.
int spk_type_dump(const struct spk_type *type, char *buffer, size_t room, size_t *len);

// The type as portable bytes, to ship to another process. They are computed once, and live as long as the type.
int spk_type_description(const struct spk_type *type,
                         const void **bytes,
                         size_t *len);

// Rebuilds a type from its description, with the displacements that it had in the sender's memory. Stores the sender's
// architecture in `*sender` unless that is null.
int spk_type_from_description(const void *bytes,
                              size_t len,
                              spk_architecture *sender,
                              struct spk_type **out);

// Builds a new MPI datatype with the same type map and bounds, which is not yet committed. `stridepack_mpi.h` and the
// Fortran module `stridepack_mpi` call this for you.
int spk_type_export(const struct spk_type *type,
                    const struct spk_mpi_library *library,
                    int32_t *out);

// Turns what `MPI_Type_commit` returned for the result of `spk_type_export` into `SPK_OK` or an error with a message.
int spk_type_export_committed(int mpi_code);

// As `spk_pack`, on an NVIDIA GPU, in one launch. It returns once that is queued on `stream`, a `cudaStream_t` or
// `CUstream` that may be null. Both buffers are device, managed or pinned memory, and must be left alone until the
// stream has run it. The type may be freed at once. The `spk_gpu_` functions have not run on a real GPU.
int spk_gpu_pack(const struct spk_type *type,
                 size_t count,
                 const void *base,
                 void *packed,
                 size_t packed_len,
                 void *stream);

// As `spk_unpack`, queued on a GPU stream like `spk_gpu_pack`.
int spk_gpu_unpack(const struct spk_type *type,
                   size_t count,
                   const void *packed,
                   size_t packed_len,
                   void *base,
                   void *stream);

// As `spk_pack_range`, queued on a GPU stream like `spk_gpu_pack`.
int spk_gpu_pack_range(const struct spk_type *type,
                       size_t count,
                       const void *base,
                       size_t offset,
                       void *packed,
                       size_t len,
                       void *stream);

// As `spk_unpack_range`, queued on a GPU stream like `spk_gpu_pack`.
int spk_gpu_unpack_range(const struct spk_type *type,
                         size_t count,
                         size_t offset,
                         const void *packed,
                         size_t len,
                         void *base,
                         void *stream);

// As `spk_accumulate`, queued on a GPU stream like `spk_gpu_pack`. `op` is `SPK_SUM`, `SPK_REPLACE` or `SPK_NO_OP`.
int spk_gpu_accumulate(int op,
                       const struct spk_type *type,
                       size_t count,
                       const void *packed,
                       size_t packed_len,
                       void *base,
                       void *stream);

// As `spk_copy`, queued on a GPU stream like `spk_gpu_pack`.
int spk_gpu_copy(const struct spk_type *from_type,
                 size_t from_count,
                 const void *from,
                 const struct spk_type *to_type,
                 size_t to_count,
                 void *to,
                 void *stream);

// As `spk_cast`, queued on a GPU stream like `spk_gpu_pack`.
int spk_gpu_cast(const struct spk_type *from_type,
                 size_t from_count,
                 const void *from,
                 const struct spk_type *to_type,
                 size_t to_count,
                 void *to,
                 void *stream);

// As `spk_view_copy`, queued on a GPU stream like `spk_gpu_pack`. The views' lengths and strides are on the host. Views
// that share a byte are refused.
int spk_gpu_view_copy(int op,
                      const struct spk_view *from,
                      const struct spk_view *to,
                      void *stream);

// As `spk_view_cast`, queued like `spk_gpu_view_copy`.
int spk_gpu_view_cast(const struct spk_view *from, const struct spk_view *to, void *stream);

// As `spk_view_scale`, queued like `spk_gpu_view_copy`. The factors are on the host.
int spk_gpu_view_scale(const double *alpha,
                       const struct spk_view *from,
                       int conjugate,
                       const double *beta,
                       const struct spk_view *to,
                       void *stream);

// As `spk_pack_at`, queued on a GPU stream like `spk_gpu_pack`. Indices in host memory, pinned or not, are read before it
// returns. For those in device or managed memory it waits for the stream, in order to check them. It cannot be captured in
// a graph.
int spk_gpu_pack_at(const struct spk_type *type,
                    size_t count,
                    const void *base,
                    const struct spk_type *index_type,
                    size_t index_count,
                    const void *indices,
                    void *packed,
                    size_t packed_len,
                    void *stream);

// As `spk_unpack_at`, queued like `spk_gpu_pack_at`.
int spk_gpu_unpack_at(const struct spk_type *type,
                      size_t count,
                      const void *packed,
                      size_t packed_len,
                      const struct spk_type *index_type,
                      size_t index_count,
                      const void *indices,
                      void *base,
                      void *stream);

// As `spk_accumulate_at`, queued like `spk_gpu_pack_at`, for the operations of `spk_gpu_accumulate`.
int spk_gpu_accumulate_at(int op,
                          const struct spk_type *type,
                          size_t count,
                          const void *packed,
                          size_t packed_len,
                          const struct spk_type *index_type,
                          size_t index_count,
                          const void *indices,
                          void *base,
                          void *stream);

// Packs several regions, such as the 26 of a halo, in one launch. No region may write a byte that another reads or
// writes.
int spk_gpu_pack_batch(const struct spk_gpu_region *regions,
                       size_t count,
                       void *stream);

// As `spk_gpu_pack_batch`, but unpacks.
int spk_gpu_unpack_batch(const struct spk_gpu_region *regions, size_t count, void *stream);

// Optimises a type now, like `MPI_Type_commit`. This is optional: a type is otherwise committed at its first use.
int spk_type_commit(const struct spk_type *type);

// Packs the items at `indices`, out of the `count` items at `base`; item `i` is `i` extents from `base`. There are
// `index_count` indices of `index_type`, a predefined integer of 8 to 64 bits. No datatype is built from them, so they
// may change with each call. They must not overlap the bytes written. An index out of range is `SPK_ERR_INDEX`.
int spk_pack_at(const struct spk_type *type,
                size_t count,
                const void *base,
                const struct spk_type *index_type,
                size_t index_count,
                const void *indices,
                void *packed,
                size_t packed_len);

// The reverse of `spk_pack_at`. If an index is repeated, the last item for it wins.
int spk_unpack_at(const struct spk_type *type,
                  size_t count,
                  const void *packed,
                  size_t packed_len,
                  const struct spk_type *index_type,
                  size_t index_count,
                  const void *indices,
                  void *base);

// As `spk_unpack_at`, but combines each element with the one in memory, in the order of the indices.
int spk_accumulate_at(int op,
                      const struct spk_type *type,
                      size_t count,
                      const void *packed,
                      size_t packed_len,
                      const struct spk_type *index_type,
                      size_t index_count,
                      const void *indices,
                      void *base);

// A type's integer handle, valid until the type is freed. A predefined type's is the value of its constant.
int spk_type_c2f(const struct spk_type *type, int32_t *handle);

// The type with an integer handle, or null if there is none. No reference is added.
struct spk_type *spk_type_f2c(int32_t handle);

// The bytes of data in one item.
int spk_type_size(const struct spk_type *type, int64_t *out);

// The basic elements in one item.
int spk_type_elements(const struct spk_type *type, int64_t *out);

// The lower bound, unless `lb` is null, and the extent.
int spk_type_extent(const struct spk_type *type, int64_t *lb, int64_t *out);

// The true lower bound, unless `true_lb` is null, and the true extent.
int spk_type_true_extent(const struct spk_type *type, int64_t *true_lb, int64_t *out);

// 1 if the bytes of `count` items are one ascending run, else 0.
int spk_type_is_contiguous(const struct spk_type *type, size_t count, int *out);

// 1 if the displacements of one item's elements never decrease, else 0.
int spk_type_is_monotonic(const struct spk_type *type, int *out);

// 1 if `count` items cover some byte twice, 0 if not, or `SPK_UNDEFINED` if finding out would cost too much.
int spk_type_overlaps(const struct spk_type *type, size_t count, int *out);

// The elements in the first `bytes` of a stream, or `SPK_UNDEFINED` if they end inside one: `MPI_Get_elements`.
int spk_type_elements_in(const struct spk_type *type,
                         uint64_t bytes,
                         int64_t *out);

// The items in `bytes` of a stream, or `SPK_UNDEFINED` if they end inside one: `MPI_Get_count`.
int spk_type_items_in(const struct spk_type *type, uint64_t bytes, int64_t *out);

// The bytes in the first `elements` of a stream, or `SPK_UNDEFINED`: for `MPI_Status_set_elements`.
int spk_type_bytes_in(const struct spk_type *type, uint64_t elements, int64_t *out);

// The one predefined type of which all the data is made, or null if there is none.
int spk_type_underlying(const struct spk_type *type, struct spk_type **out);

// A predefined type's `SPK_CLASS_` constant.
int spk_type_class(const struct spk_type *type, int *out);

// A predefined type's `SPK_LANGUAGE_` constant.
int spk_type_language(const struct spk_type *type, int *out);

// The predefined type of an `SPK_CLASS_` with `size` bytes, of fixed width where there is one.
int spk_type_match_size(int type_class, size_t size, struct spk_type **out);

// Compares two type signatures by their elements' class and size, and stores an `SPK_SIGNATURES_` constant in `*out`.
// If they differ, it also stores the index of the first differing element in `*element`, and its types in `*in_first`
// and `*in_second`; those three pointers may be null.
int spk_compare_signatures(const struct spk_type *first,
                           size_t first_count,
                           const struct spk_type *second,
                           size_t second_count,
                           int *out,
                           uint64_t *element,
                           struct spk_type **in_first,
                           struct spk_type **in_second);

// A hash of the elements of `count` items, the same on every machine and in every release.
int spk_type_signature_hash(const struct spk_type *type, size_t count, uint64_t *out);

// A hash of the elements, their displacements and the extent, which does not depend on the constructors used. It is
// the same on every machine and in every release.
int spk_type_layout_fingerprint(const struct spk_type *type,
                                uint64_t *out);

// Adds a reference to a type. Release it with one more call of `spk_type_free`.
int spk_type_retain(const struct spk_type *type);

// Releases a reference. Releasing the last one deletes the type's attributes and frees it; types and cursors made from
// it stay valid. Null and predefined types are ignored.
void spk_type_free(struct spk_type *type);

// What a status code means. The string is static.
const char *spk_error_string(int code);

// The cause and the fix of this thread's last failure, or "" if there was none.
// The string is valid until the thread's next failure.
const char *spk_last_error(void);

// The bytes that `count` items pack to.
int spk_pack_size(const struct spk_type *type, size_t count, size_t *out);

// Gathers `count` items, whose origin is `base`, into the start of `packed`.
int spk_pack(const struct spk_type *type, size_t count, const void *base, void *packed, size_t packed_len);

// Scatters `count` items from the start of `packed` to the origin `base`. Items that overlap are refused.
int spk_unpack(const struct spk_type *type, size_t count, const void *packed, size_t packed_len, void *base);

// Packs bytes `[offset, offset + len)` of the stream. Either end may fall inside an element.
int spk_pack_range(const struct spk_type *type,
                   size_t count,
                   const void *base,
                   size_t offset,
                   void *packed,
                   size_t len);

// Unpacks bytes `[offset, offset + len)` of the stream. Either end may fall inside an element.
int spk_unpack_range(const struct spk_type *type,
                     size_t count,
                     size_t offset,
                     const void *packed,
                     size_t len,
                     void *base);

// As `spk_unpack`, but combines each element with the one in memory.
int spk_accumulate(int op,
                   const struct spk_type *type,
                   size_t count,
                   const void *packed,
                   size_t packed_len,
                   void *base);

// As `spk_unpack_range`, but combines each element with the one in memory. Unless `op` is `SPK_REPLACE`, the range
// must start and end between elements.
int spk_accumulate_range(int op,
                         const struct spk_type *type,
                         size_t count,
                         size_t offset,
                         const void *packed,
                         size_t len,
                         void *base);

// Copies one layout straight into another with the same type signature. The source may be shorter than the target; a
// longer one is `SPK_ERR_TRUNCATE`. The two may interleave in one array, but sharing a byte is `SPK_ERR_OVERLAP`.
int spk_copy(const struct spk_type *from_type,
             size_t from_count,
             const void *from,
             const struct spk_type *to_type,
             size_t to_count,
             void *to);

// As `spk_copy`, but combines each element with the one in the target. Stores the bytes read from the source in
// `*copied` unless that is null. With `SPK_REPLACE` it is a plain copy.
int spk_accumulate_copy(int op,
                        const struct spk_type *from_type,
                        size_t from_count,
                        const void *from,
                        const struct spk_type *to_type,
                        size_t to_count,
                        void *to,
                        size_t *copied);

// The number of contiguous segments in `count` items.
int spk_iov_count(const struct spk_type *type, size_t count, uint64_t *out);

// Lists up to `room` segments from byte `offset` of the stream, ready for `writev`. Stores their number in `*filled`
// and, unless `bytes` is null, their total length in `*bytes`. Add that length to `offset` to get the next segments.
int spk_iov(const struct spk_type *type,
            size_t count,
            const void *base,
            size_t offset,
            struct iovec *segments,
            size_t room,
            size_t *filled,
            size_t *bytes);

// Sets the maximum number of threads for one large call, for the whole process. Overrides `STRIDEPACK_THREADS`.
int spk_set_threads(int threads);

// Combines each element of `from` with the element of `to` that has the same indices; `SPK_REPLACE` copies. The two have
// one shape, and elements that match.
int spk_view_copy(int op,
                  const struct spk_view *from,
                  const struct spk_view *to);

// As `spk_view_copy`, but converts each number as `spk_cast` does.
int spk_view_cast(const struct spk_view *from, const struct spk_view *to);

// Sets each element of `to` to `alpha * from + beta * to`, in one pass. The two have one shape, and hold one kind of real
// or complex number, in single or double precision. Each factor is a real and an imaginary part. As in BLAS, a side whose
// factor is 0 may hold NaNs. Unless `conjugate` is 0, the source is conjugated first.
int spk_view_scale(const double *alpha,
                   const struct spk_view *from,
                   int conjugate,
                   const double *beta,
                   const struct spk_view *to);

// As `spk_pack`, for all the elements of a view.
int spk_view_pack(const struct spk_view *from, void *packed, size_t packed_len);

// As `spk_accumulate`, for all the elements of a view; `SPK_REPLACE` unpacks.
int spk_view_unpack(int op, const void *packed, size_t packed_len, const struct spk_view *to);

// As `spk_pack`, but both buffers are views, so they are checked against the type. Each must hold the type's numbers
// or single bytes; a mismatch is `SPK_ERR_SIGNATURE`. An array of several axes must have the shape and the order that
// the type was made for. `packed` must be contiguous.
int spk_gather(const struct spk_items *items,
               const struct spk_view *packed);

// The reverse of `spk_gather`. Each element is combined with the one in the array by `op`.
int spk_scatter(int op, const struct spk_view *packed, const struct spk_items *items);

// The type of all the elements of a view, whose origin is its first element.
int spk_type_from_view(const struct spk_view *view, struct spk_type **out);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* STRIDEPACK_H */
