! Heat diffusion on a periodic 3-D grid, with a halo exchange by derived datatypes. It knows nothing of stridepack.
!
!   mpifort -O2 stencil.f90 -o stencil
!   mpiexec -n 2 ./stencil [SIDE [STEPS]]
!   mpiexec -n 2 stridepack run --report ./stencil [SIDE [STEPS]]
program stencil
  use mpi_f08
  implicit none
  integer :: side, steps, rank, ranks, grid(3), neighbours(2, 3), axis, edge, step, i, j, k, r
  double precision, allocatable, asynchronous :: u(:, :, :)
  double precision, allocatable :: next(:, :, :), last(:, :, :)
  double precision :: seconds, exchanging, own, checksum
  type(MPI_Datatype) :: inner(2, 3), ghost(2, 3)
  type(MPI_Request) :: requests(12)
  type(MPI_Comm) :: comm

  side = argument(1, 64)
  steps = argument(2, 500)
  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  grid = 0
  call MPI_Dims_create(ranks, 3, grid)
  ! The fastest axis is split first: its faces are the scattered ones.
  call MPI_Cart_create(MPI_COMM_WORLD, 3, grid, [.true., .true., .true.], .false., comm)
  call MPI_Comm_rank(comm, rank)
  do axis = 1, 3
    call MPI_Cart_shift(comm, axis - 1, 1, neighbours(1, axis), neighbours(2, axis))
    inner(:, axis) = [face(axis, 1), face(axis, side)]
    ghost(:, axis) = [face(axis, 0), face(axis, side + 1)]
  end do

  allocate (u(0:side + 1, 0:side + 1, 0:side + 1), next(0:side + 1, 0:side + 1, 0:side + 1), source=0d0)
  do concurrent(k=1:side, j=1:side, i=1:side)
    u(i, j, k) = modulo(i + 3*j + 7*k + 11*rank, 17)
  end do

  exchanging = 0
  seconds = -MPI_Wtime()
  do step = 1, steps
    exchanging = exchanging - MPI_Wtime()
    do axis = 1, 3
      do edge = 1, 2
        r = 4*axis + 2*edge - 5
        call MPI_Irecv(u, 1, ghost(edge, axis), neighbours(edge, axis), 2*axis + edge, comm, requests(r))
        call MPI_Isend(u, 1, inner(edge, axis), neighbours(edge, axis), 2*axis + 3 - edge, comm, requests(r + 1))
      end do
    end do
    call MPI_Waitall(12, requests, MPI_STATUSES_IGNORE)
    exchanging = exchanging + MPI_Wtime()

    do concurrent(k=1:side, j=1:side, i=1:side)
      next(i, j, k) = 0.25d0*u(i, j, k) + 0.125d0*(u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) &
                                                   + u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1))
    end do
    call move_alloc(u, last)
    call move_alloc(next, u)
    call move_alloc(last, next)
  end do
  seconds = seconds + MPI_Wtime()

  own = 0
  do k = 1, side
    do j = 1, side
      do i = 1, side
        own = own + u(i, j, k)*(i + 2*j + 3*k + rank)
      end do
    end do
  end do
  call MPI_Reduce(own, checksum, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, comm)
  if (rank == 0) print '(a,es23.16/f0.3,a,f0.3,a)', 'checksum ', checksum, &
    seconds, ' s, of which ', exchanging, ' s in the exchange'

  do axis = 1, 3
    do edge = 1, 2
      call MPI_Type_free(inner(edge, axis))
      call MPI_Type_free(ghost(edge, axis))
    end do
  end do
  call MPI_Comm_free(comm)
  call MPI_Finalize()

contains

  ! A layer one cell thick across an axis, without the edges.
  type(MPI_Datatype) function face(across, layer)
    integer, intent(in) :: across, layer
    integer :: subsizes(3), starts(3)
    subsizes = side
    starts = 1
    subsizes(across) = 1
    starts(across) = layer
    call MPI_Type_create_subarray(3, [side, side, side] + 2, subsizes, starts, MPI_ORDER_FORTRAN, &
                                  MPI_DOUBLE_PRECISION, face)
    call MPI_Type_commit(face)
  end function

  integer function argument(position, default)
    integer, intent(in) :: position, default
    character(16) :: text
    argument = default
    call get_command_argument(position, text)
    if (text /= '') read (text, *) argument
  end function
end program
