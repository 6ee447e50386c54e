/* Reading datatypes: every constructor, and handles that are freed, reused or renamed. */
#include "transcript.h"

enum { SPAN = 1 << 16, MIDDLE = SPAN / 2 };
static char memory[SPAN], packed[SPAN];
#define I(...) (int[]){__VA_ARGS__}
#define A(...) (MPI_Aint[]){__VA_ARGS__}
#define C(...) (MPI_Count[]){__VA_ARGS__}
#define T(...) (MPI_Datatype[]){__VA_ARGS__}

static void round_trip(MPI_Datatype type, int count) {
    int end = 3, read = 3;
    fill(memory, SPAN, 1), fill(packed, SPAN, 2);
    MPI_Pack(memory + MIDDLE, count, type, packed, SPAN, &end, WORLD);
    note_bytes(packed, SPAN);
    fill(memory, SPAN, 3);
    MPI_Unpack(packed, end, &read, memory + MIDDLE, count, type, WORLD);
    note_bytes(memory, SPAN);
    note("positions %d %d", end, read);
}

#define CASE(constructor, ...)                                   \
    do {                                                         \
        MPI_Datatype type;                                       \
        begin(#constructor, "handled pack;handled unpack");      \
        constructor(__VA_ARGS__, &type);                         \
        round_trip(type = marked(type), 3), MPI_Type_free(&type); \
    } while (0)

static void constructors(void) {
    MPI_Datatype item, real, integer, complex;
    int kinds[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK}, any = MPI_DISTRIBUTE_DFLT_DARG;
    MPI_Type_vector(2, 1, 2, MPI_SHORT, &item);
    CASE(MPI_Type_dup, item);
    CASE(MPI_Type_contiguous, 5, item);
    CASE(MPI_Type_vector, 4, 2, -3, item);
    CASE(MPI_Type_create_hvector, 4, 2, 21, MPI_DOUBLE);
    CASE(MPI_Type_indexed, 3, I(2, 0, 1), I(5, 9, 0), item);
    CASE(MPI_Type_create_hindexed, 2, I(2, 1), A(40, -8), MPI_FLOAT);
    CASE(MPI_Type_create_indexed_block, 3, 2, I(7, 0, 3), item);
    CASE(MPI_Type_create_hindexed_block, 2, 3, A(0, 50), MPI_INT);
    CASE(MPI_Type_create_struct, 4, I(1, 2, 1, 3), A(0, 8, 32, 40), T(MPI_DOUBLE, item, item, MPI_CHAR));
    CASE(MPI_Type_create_struct, 3, I(2, 2, 1), A(0, 32, 64), T(MPI_SHORT_INT, MPI_DOUBLE_INT, MPI_2INT));
    CASE(MPI_Type_create_resized, item, -4, 20);
    CASE(MPI_Type_create_subarray, 2, I(5, 7), I(2, 3), I(1, 2), MPI_ORDER_C, item);
    CASE(MPI_Type_create_subarray, 2, I(5, 7), I(2, 3), I(1, 2), MPI_ORDER_FORTRAN, MPI_DOUBLE);
    CASE(MPI_Type_create_darray, 4, 1, 3, I(9, 2, 6), kinds, I(2, any, any), I(2, 1, 2), MPI_ORDER_FORTRAN, MPI_INT);
#if MPI_VERSION >= 4
    CASE(MPI_Type_contiguous_c, 5, item);
    CASE(MPI_Type_vector_c, 4, 2, 3, item);
    CASE(MPI_Type_create_hvector_c, 4, 2, 24, MPI_DOUBLE);
    CASE(MPI_Type_indexed_c, 2, C(2, 1), C(5, 0), item);
    CASE(MPI_Type_create_hindexed_c, 2, C(2, 1), C(40, -8), MPI_FLOAT);
    CASE(MPI_Type_create_indexed_block_c, 3, 2, C(7, 0, 3), item);
    CASE(MPI_Type_create_hindexed_block_c, 2, 3, C(0, 52), MPI_INT);
    CASE(MPI_Type_create_struct_c, 2, C(1, 2), C(0, 16), T(MPI_DOUBLE, item));
    CASE(MPI_Type_create_resized_c, item, -4, 20);
    CASE(MPI_Type_create_subarray_c, 2, C(5, 7), C(2, 3), C(1, 2), MPI_ORDER_FORTRAN, item);
#ifndef I_MPI_VERSION /* which packs the wrong bytes by itself */
    CASE(MPI_Type_create_darray_c, 4, 1, 3, C(9, 2, 6), kinds, I(2, any, any), I(2, 1, 2), MPI_ORDER_C, MPI_INT);
#endif
#endif
    /* Freeing one of these, as if it were derived, is fatal. */
    MPI_Type_create_f90_real(6, 30, &real), MPI_Type_create_f90_integer(4, &integer);
    MPI_Type_create_f90_complex(6, 30, &complex);
    CASE(MPI_Type_create_struct, 3, I(2, 1, 1), A(0, 12, 16), T(real, integer, complex));
    CASE(MPI_Type_vector, 3, 1, 2, real);
    /* A predefined type may be renamed, so its name cannot be trusted. */
    MPI_Type_set_name(MPI_INT64_T, "MPI_SHORT_INT");
    CASE(MPI_Type_vector, 3, 1, 2, MPI_INT64_T);
    MPI_Type_free(&item);
}

static void handles_that_are_reused(void) {
    begin("a free that goes unseen", "handled pack");
    FOR(i, 20) {
        MPI_Datatype type = strided(2 + i);
        round_trip(type, 1), round_trip(type, 2);
        PMPI_Type_free(&type);
    }

    begin("a type freed while its requests are active", "handled send;handled receive");
    FOR(i, 4) {
        MPI_Request requests[2];
        MPI_Datatype type = strided(500 + i), next;
        fill(memory, SPAN, i), fill(packed, SPAN, 9);
        MPI_Irecv(packed, 4, type, left, 0, WORLD, requests);
        MPI_Isend(memory, 4, type, right, 0, WORLD, requests + 1);
        MPI_Type_free(&type);
        next = record(4);
        MPI_Pack(memory, 1, next, (char[16]){0}, 16, I(0), WORLD);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        note_bytes(packed, SPAN);
        MPI_Type_free(&next);
    }

    begin("a duplicate outlives its original", "handled pack");
    MPI_Datatype type = strided(7), copy;
    round_trip(type, 1);
    MPI_Type_dup(type, &copy), MPI_Type_free(&type);
    type = strided(9);
    round_trip(copy, 2), round_trip(type, 2);
    MPI_Type_free(&copy), MPI_Type_free(&type);
}

static void many_at_once(void) {
    enum { MANY = 6000 };
    static MPI_Datatype types[MANY];
    /* The report does not list so many types, so it is not checked for these. */
    begin("more types than the table has slots", "");
    fill(memory, SPAN, 4);
    FOR(i, MANY) types[i] = strided(2 + i % 97);
    FOR(round, 3) {
        uint64_t sum = 0;
        FOR(i, MANY) {
            int end = 0;
            MPI_Pack(memory, 1, types[i], packed, SPAN, &end, WORLD);
            sum = sum * 31 + digest(packed, end);
            if (i % 3 == round) MPI_Type_free(types + i), types[i] = strided(2 + (i + 5) % 97);
        }
        note_bytes(&sum, sizeof sum);
    }
    FOR(i, MANY) MPI_Type_free(types + i);
}

static void absolute_addresses(void) {
    double *far = malloc(3 * sizeof *far);
    int near[2];
    MPI_Aint at[2];
    MPI_Datatype type;
    begin("MPI_BOTTOM", "handled send;handled receive");
    fill(far, 3 * sizeof *far, 5), fill(near, sizeof near, 6);
    MPI_Get_address(far, at), MPI_Get_address(near, at + 1);
    MPI_Type_create_struct(2, I(3, 2), at, T(MPI_DOUBLE, MPI_INT), &type);
    type = marked(type);
    MPI_Sendrecv(MPI_BOTTOM, 1, type, right, 0, packed, 32, MPI_PACKED, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(packed, 32, MPI_PACKED, right, 0, MPI_BOTTOM, 1, type, left, 0, WORLD, MPI_STATUS_IGNORE);
    note_bytes(far, 3 * sizeof *far), note_bytes(near, sizeof near);
    MPI_Type_free(&type), free(far);
}

int main(void) {
    start(MPI_THREAD_SINGLE);
    absolute_addresses();
    handles_that_are_reused();
    constructors();
    many_at_once();
    return finish();
}
