/* Makes a real MPI give the version text in DISGUISE, and no version of the standard ABI. */
#include <stdio.h>
#include <stdlib.h>

int PMPI_Get_library_version(char *text, int *length) { return *length = sprintf(text, "%s", getenv("DISGUISE")), 0; }
int PMPI_Abi_get_version(int *major, int *minor) { return 1; }
