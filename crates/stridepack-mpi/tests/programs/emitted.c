/* Sends structs with the datatypes that `stridepack layout emit` wrote. */
#include <assert.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "particle.h"
#include "zoo.h"
#include "types.h"

/* Rank 1 gets three records, over bytes that are all 0xee. */
static void send_three(int (*make)(MPI_Datatype *), void *sent, void *got, size_t size, int rank)
{
    MPI_Datatype type;
    MPI_Aint lb, extent;
    assert(make(&type) == MPI_SUCCESS);
    MPI_Type_get_extent(type, &lb, &extent);
    assert(lb == 0 && (size_t)extent == size);
    for (size_t i = 0; i < 3 * size; i++)
        ((unsigned char *)sent)[i] = i % 199;
    memset(got, 0xee, 3 * size);
    if (rank == 0)
        MPI_Send(sent, 3, type, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(got, 3, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
}

int main(void)
{
    struct particle particles[2][3];
    struct scalars scalars[2][3];
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    send_three(particle_mpi_type, particles[0], particles[1], sizeof(struct particle), rank);
    send_three(scalars_mpi_type, scalars[0], scalars[1], sizeof(struct scalars), rank);
    for (int i = 0; rank == 1 && i < 3; i++) {
        size_t hole = offsetof(struct particle, tag) + sizeof(unsigned);
        memset((char *)&particles[0][i] + hole, 0xee, offsetof(struct particle, force) - hole);
        assert(memcmp(&particles[0][i], &particles[1][i], sizeof(struct particle)) == 0);
        struct scalars *sent = &scalars[0][i], *got = &scalars[1][i];
        assert(got->tag == sent->tag && got->id == sent->id && memcmp(&got->exact, &sent->exact, 10) == 0);
        assert(*(unsigned char *)&got->next == 0xee);
        puts("arrived");
    }
    return MPI_Finalize();
}
