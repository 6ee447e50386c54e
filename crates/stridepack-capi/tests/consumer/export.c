/* Each type of exported.txt, on standard input, is rebuilt in MPI and packs the same there. */
#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <stridepack_mpi.h>

static int commit_fails;

int MPI_Type_commit(MPI_Datatype *type) { return commit_fails ? MPI_ERR_NO_MEM : PMPI_Type_commit(type); }

int main(int argc, char **argv) {
    static unsigned char memory[8000], ours[4000], theirs[4000];
    char notation[200];
    spk_type *type;
    MPI_Datatype built;
    MPI_Init(&argc, &argv);
    for (size_t i = 0; i < sizeof memory; i++) memory[i] = (unsigned char)(i % 61);
    while (fgets(notation, sizeof notation, stdin)) {
        int64_t lb, extent;
        MPI_Aint mpi_lb, mpi_extent;
        size_t size;
        int position = 0;
        assert(!spk_type_parse(notation, &type) && !spk_type_to_mpi(type, &built));
        assert(!spk_pack(type, 2, memory, ours, sizeof ours) && !spk_pack_size(type, 2, &size));
        MPI_Pack(memory, 2, built, theirs, sizeof theirs, &position, MPI_COMM_SELF);
        spk_type_extent(type, &lb, &extent), MPI_Type_get_extent(built, &mpi_lb, &mpi_extent);
        assert((size_t)position == size && !memcmp(ours, theirs, size) && lb == mpi_lb && extent == mpi_extent);
        MPI_Type_free(&built), spk_type_free(type);
        puts("exported");
    }
    assert(!spk_type_parse("contiguous(3000000000, byte)", &type) && spk_type_to_mpi(type, &built) == SPK_ERR_LIMIT);
    spk_type_free(type);
    commit_fails = 1, built = MPI_DATATYPE_NULL;
    assert(!spk_type_parse("vector(2, 1, 2, byte)", &type) && spk_type_to_mpi(type, &built) != SPK_OK);
    assert(built == MPI_DATATYPE_NULL && strstr(spk_last_error(), "commit a type"));
    spk_type_free(type);
    return MPI_Finalize();
}
