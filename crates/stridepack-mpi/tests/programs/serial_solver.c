/* A serial library that carries its own one-rank MPI stubs, as MUMPS and PETSc do. Its handles are its own. */
enum { OWN_WORLD = 91, OWN_INT = 92 };
static int started, calls;

int MPI_Init(int *argc, char ***argv) { return started = 1, calls++, 0; }
int MPI_Initialized(int *flag) { return *flag = started, calls++, 0; }
int MPI_Barrier(int comm) { return calls++, comm != OWN_WORLD; }
int MPI_Allgather(const int *from, int sent, int sent_type, int *to, int count, int type, int comm) {
    return *to = *from, calls++, type != OWN_INT;
}

/* Gives the number of calls that its stubs have had, or -1 if one went wrong. */
int work(void) {
    int flag = -1, value = 7, gathered = 0, code = MPI_Initialized(&flag);
    if (!flag) code |= MPI_Init(0, 0);
    code |= MPI_Allgather(&value, 1, OWN_INT, &gathered, 1, OWN_INT, OWN_WORLD) | MPI_Barrier(OWN_WORLD);
    return code || gathered != value ? -1 : calls;
}
