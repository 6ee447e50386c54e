! A halo exchange and a pencil transpose, each checked against the global array: mpiexec -n 2 ./exchange
program exchange
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use stridepack
  implicit none

  integer, parameter :: n = 24
  real(real64), allocatable :: whole(:, :, :)
  integer :: rank, ranks, side, first, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  side = n*ranks
  first = n*rank + 1
  whole = reshape([(i, i=1, side*side*n)], [side, side, n])
  call halo()
  call pencils()
  print '(a, i0, a)', 'rank ', rank, ': the results agree'
  call MPI_Finalize()

contains

  ! The ranks form a ring along the first dimension, whose faces are the most scattered.
  subroutine halo()
    real(real64), allocatable :: a(:, :, :)
    type(spk_exchange) :: plan
    allocate (a(0:n + 1, side, n), source=0.0_real64)
    a(1:n, :, :) = whole(first:first + n - 1, :, :)

    call spk_plan_halo(plan, MPI_COMM_WORLD, a, starts=[first, 1, 1], ghosts=[1, 0, 0], periods=[side, 0, 0])
    call plan%run(a)
    call plan%free()

    if (any(a /= whole([(modulo(first + i - 2, side) + 1, i=0, n + 1)], :, :))) error stop 'the halos differ'
  end subroutine

  ! From pencils along x, which divide y among the ranks, to pencils along y, which divide x and are stored y first.
  subroutine pencils()
    real(real64), allocatable :: along_x(:, :, :), along_y(:, :, :)
    type(spk_exchange) :: plan
    allocate (along_x, source=whole(:, first:first + n - 1, :))
    allocate (along_y(side, n, n))

    call spk_plan_exchange(plan, MPI_COMM_WORLD, along_x, [1, first, 1], along_y, [1, first, 1], wants_axes=[2, 1, 3])
    call plan%run(along_x, along_y)
    call plan%free()

    do i = 1, n
      if (any(along_y(:, :, i) /= transpose(whole(first:first + n - 1, :, i)))) error stop 'the pencils differ'
    end do
  end subroutine
end program
