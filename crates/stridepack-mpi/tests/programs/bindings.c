/* The C half of the requests that cross languages in bindings.F90. */
#include <mpi.h>

void receive_in_c(void *data, MPI_Fint *type, MPI_Fint *source, MPI_Fint *request) {
    MPI_Request posted;
    MPI_Irecv(data, 1, MPI_Type_f2c(*type), *source, 0, MPI_COMM_WORLD, &posted);
    *request = MPI_Request_c2f(posted);
}

void wait_in_c(MPI_Fint *request) {
    MPI_Request posted = MPI_Request_f2c(*request);
    MPI_Wait(&posted, MPI_STATUS_IGNORE);
    *request = MPI_Request_c2f(posted);
}
