! Each type of exported.txt, on standard input, is rebuilt in MPI and packs the same there.
program export
  use, intrinsic :: iso_fortran_env, only: int8
  use mpi_f08
  use stridepack
  use stridepack_mpi
  implicit none
  integer(int8) :: memory(8000), ours(4000), theirs(4000)
  character(200) :: notation
  type(spk_datatype) :: datatype
  type(MPI_Datatype) :: built
  integer(MPI_ADDRESS_KIND) :: lb, extent
  integer :: i, status, position

  call MPI_Init()
  memory = [(int(mod(i, 61), int8), i=1, size(memory))]
  do
    read (*, '(a)', iostat=status) notation
    if (status /= 0) exit
    call spk_type_parse(notation, datatype)
    call spk_type_to_mpi(datatype, built%MPI_VAL)
    call datatype%pack(memory, ours, count=2)
    position = 0
    call MPI_Pack(memory, 2, built, theirs, size(theirs), position, MPI_COMM_SELF)
    call MPI_Type_get_extent(built, lb, extent)
    if (position /= 2*datatype%size() .or. extent /= datatype%extent()) error stop trim(notation)
    if (any(ours(:position) /= theirs(:position))) error stop trim(notation)
    call MPI_Type_free(built)
    print '(a)', 'exported'
  end do
  call MPI_Finalize()
end program
