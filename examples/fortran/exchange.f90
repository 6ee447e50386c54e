! A halo exchange and a pencil transpose, each checked against array assignment: mpiexec -n 2 ./exchange
program exchange
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use stridepack
  use stridepack_mpi
  implicit none

  integer, parameter :: n = 24
  integer :: rank, ranks

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call halo()
  call pencils()
  print '(a, i0, a)', 'rank ', rank, ': the results agree'
  call MPI_Finalize()

contains

  ! The ranks form a ring along the first dimension, whose faces are the most scattered.
  subroutine halo()
    real(real64) :: a(0:n + 1, n, n), wanted(0:n + 1, n, n), buffer(n, n)
    type(spk_datatype) :: face
    type(MPI_Datatype) :: first, ghosts
    integer :: left, right
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
    call random_number(a)
    a = a + rank

    wanted = a
    buffer = a(n, :, :)
    call shift(buffer, right, left)
    wanted(0, :, :) = buffer
    buffer = a(1, :, :)
    call shift(buffer, left, right)
    wanted(n + 1, :, :) = buffer

    ! To the right, stridepack packs the section and MPI moves a plain array.
    call spk_pack(a(n, :, :), buffer)
    call shift(buffer, right, left)
    call spk_unpack(buffer, a(0, :, :))

    ! To the left, MPI gets each section as a datatype of its own.
    call spk_type_section(a, a(1, :, :), face)
    call spk_type_to_mpi(face, first)
    call spk_type_section(a, a(n + 1, :, :), face)
    call spk_type_to_mpi(face, ghosts)
    call MPI_Sendrecv(a, 1, first, left, 0, a, 1, ghosts, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Type_free(first)
    call MPI_Type_free(ghosts)
    if (any(a /= wanted)) error stop 'the halos differ'
  end subroutine

  subroutine shift(buffer, to, from)
    real(real64), intent(inout) :: buffer(n, n)
    integer, intent(in) :: to, from
    call MPI_Sendrecv_replace(buffer, n*n, MPI_DOUBLE_PRECISION, to, 0, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end subroutine

  ! From pencils along x, which divide y among the ranks, to pencils along y, which divide x and are stored y first.
  subroutine pencils()
    real(real64), allocatable :: whole(:, :, :), along_x(:, :, :), along_y(:, :, :)
    real(real64), allocatable :: sent(:, :, :, :), received(:, :, :, :)
    integer :: i, peer
    allocate (whole(n*ranks, n*ranks, n), along_y(n*ranks, n, n), sent(n, n, n, ranks), received(n, n, n, ranks))
    whole = reshape([(i, i=1, size(whole))], shape(whole))
    along_x = whole(:, rank*n + 1:rank*n + n, :)

    do peer = 1, ranks
      call spk_copy(along_x(peer*n - n + 1:peer*n, :, :), sent(:, :, :, peer), order=[2, 1, 3])
    end do
    call MPI_Alltoall(sent, n**3, MPI_DOUBLE_PRECISION, received, n**3, MPI_DOUBLE_PRECISION, MPI_COMM_WORLD)
    do peer = 1, ranks
      call spk_copy(received(:, :, :, peer), along_y(peer*n - n + 1:peer*n, :, :))
    end do

    do i = 1, n
      if (any(along_y(:, :, i) /= transpose(whole(rank*n + 1:rank*n + n, :, i)))) error stop 'the pencils differ'
    end do
  end subroutine
end program
