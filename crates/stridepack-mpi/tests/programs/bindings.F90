! One program for the three Fortran bindings: compile it with -DF08, -DMODULE or neither.
#ifdef F08
#define HANDLE(kind) type(kind)
#define NUMBER(handle) handle%MPI_VAL
#else
#define HANDLE(kind) integer
#define NUMBER(handle) handle
#endif

program bindings
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  use iso_c_binding, only: c_int
  implicit none
#if !defined(F08) && !defined(MODULE)
  include 'mpif.h'
#endif
  interface
    subroutine receive_in_c(data, datatype, source, request) bind(c)
      import c_int
      integer(c_int) :: data(*), datatype, source, request
    end subroutine
    subroutine wait_in_c(request) bind(c)
      import c_int
      integer(c_int) :: request
    end subroutine
  end interface

  integer, parameter :: n = 9000
  integer, volatile :: out(n), back(n)
  integer :: rank, ranks, left, right, e, mark, i
  integer(MPI_ADDRESS_KIND) :: address(1)
  HANDLE(MPI_Datatype) :: t, absolute
  HANDLE(MPI_Request) :: r(2)
  character(32) :: name

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)
  write (name, '(a,i0)') 'transcript.', rank
  open (10, file=name)
  write (name, '(a,i0)') 'expected.', rank
  open (11, file=name)
  mark = 7000000

  call begin('nonblocking', 'handled send;handled receive')
  call MPI_Irecv(back, 1, t, left, 0, MPI_COMM_WORLD, r(1), e)
  call MPI_Isend(out, 1, t, right, 0, MPI_COMM_WORLD, r(2), e)
  call MPI_Waitall(2, r, MPI_STATUSES_IGNORE, e)
  call note()

  call begin('persistent', 'handled send;handled receive')
  call MPI_Recv_init(back, 1, t, left, 0, MPI_COMM_WORLD, r(1), e)
  call MPI_Send_init(out, 1, t, right, 0, MPI_COMM_WORLD, r(2), e)
  out = -out
  call MPI_Startall(2, r, e)
  call MPI_Waitall(2, r, MPI_STATUSES_IGNORE, e)
  call MPI_Request_free(r(1), e)
  call MPI_Request_free(r(2), e)
  call note()

  call begin('posted in C', 'handled receive')
  call receive_in_c(back, NUMBER(t), left, NUMBER(r(1)))
  call MPI_Send(out, 1, t, right, 0, MPI_COMM_WORLD, e)
  call MPI_Wait(r(1), MPI_STATUS_IGNORE, e)
  call note()

  call begin('completed in C', 'handled receive')
  call MPI_Irecv(back, 1, t, left, 0, MPI_COMM_WORLD, r(1), e)
  call MPI_Send(out, 1, t, right, 0, MPI_COMM_WORLD, e)
  call wait_in_c(NUMBER(r(1)))
  call note()

  call begin('freed while active', 'handled receive')
  call MPI_Irecv(back, 1, t, left, 0, MPI_COMM_WORLD, r(1), e)
  call MPI_Request_free(r(1), e)
  call MPI_Barrier(MPI_COMM_WORLD, e)
  call MPI_Ssend(out, 1, t, right, 0, MPI_COMM_WORLD, e)
  call MPI_Barrier(MPI_COMM_WORLD, e)
  call note()

  call begin('MPI_IN_PLACE', 'handled collective')
  call MPI_Allgather(MPI_IN_PLACE, 0, t, back, 1, t, MPI_COMM_WORLD, e)
  call note()

  call begin('MPI_BOTTOM', 'handled receive')
  call MPI_Get_address(back, address(1), e)
  call MPI_Type_create_hindexed(1, [1], address, t, absolute, e)
  call MPI_Type_commit(absolute, e)
  call MPI_Sendrecv(out, 1, t, right, 0, MPI_BOTTOM, 1, absolute, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
  call MPI_Type_free(absolute, e)
  call note()

  write (10, '(a)') 'finished'
  close (11)
  call MPI_Finalize(e)

contains

  subroutine begin(title, outcomes)
    character(*), intent(in) :: title, outcomes
    HANDLE(MPI_Datatype) :: strided
    mark = mark + 1
    write (11, '(i0,4a)') mark, achar(9), title, achar(9), outcomes
    call MPI_Type_vector(100, 2, 3, MPI_INTEGER, strided, e)
    call MPI_Type_create_hvector(1, 1, int(mark, MPI_ADDRESS_KIND), strided, t, e)
    call MPI_Type_commit(t, e)
    call MPI_Type_free(strided, e)
    out = [(i + n*rank + mark, i=1, n)]
    back = -out
  end subroutine

  subroutine note()
    write (10, *) back
    call MPI_Type_free(t, e)
  end subroutine
end program
