! Runs the table of right and wrong calls, from standard input, through the Fortran module.
program calls
  use, intrinsic :: iso_fortran_env, only: int8, int32, real32, real64
  use stridepack
  implicit none

  ! Only the array that the row names is used.
  type :: array
    character(2) :: name
    real(real64) :: f8(16)
    real(real32) :: f4(16)
    integer(int32) :: i4(16)
    integer(int8) :: u1(16)
  end type

  character(256) :: text
  character(64) :: what, notation, order, wanted
  type(array), target :: a, b
  type(spk_datatype) :: datatype
  real(real64) :: values(16)
  integer :: count, rows, columns, length, status, ierror, rows_run = 0

  do
    read (*, '(a)', iostat=status) text
    if (status /= 0) exit
    if (text(1:1) == '#') cycle
    ! The slash ends the list, and leaves the other values as they are.
    text = trim(text)//' /'
    values = 0
    read (text, *) what, notation, count, a%name, rows, columns, order, b%name, length, wanted, values
    ! Fortran has no arrays in C order.
    if (rows > 1 .and. order == 'c') cycle
    call number(a, merge(0, rows*columns, what == 'unpack'))
    call number(b, merge(length, 0, what == 'unpack'))
    call spk_type_parse(trim(notation), datatype)
    call run()
    if (any(what == ['pack', 'copy', 'cast'])) a = b
    if (outcome() /= wanted .or. any(values_of(a) /= values)) then
      print *, trim(text), ' gave ', outcome(), values_of(a), spk_last_error()
      error stop 1
    end if
    rows_run = rows_run + 1
  end do
  if (rows_run < 30) error stop 'the table is missing'

contains

  subroutine number(it, length)
    type(array), intent(inout) :: it
    integer, intent(in) :: length
    integer :: i
    it%i4 = [(merge(i, 0, i <= length), i=1, 16)]
    it%f8 = it%i4
    it%f4 = real(it%i4, real32)
    it%u1 = int(it%i4, int8)
  end subroutine

  function values_of(it)
    type(array), intent(in) :: it
    real(real64) :: values_of(16)
    values_of = merge(it%f8, real(merge(it%f4, real(merge(it%i4, int(it%u1, int32), it%name == 'i4'), real32), &
                                        it%name == 'f4'), real64), it%name == 'f8')
  end function

  character(8) function outcome()
    outcome = ''
    if (index(spk_last_error(), 'no count') > 0) outcome = 'count'
    if (index(spk_last_error(), 'flat buffer') > 0) outcome = 'shape'
    if (ierror == spk_err_signature) outcome = 'elements'
    if (ierror == spk_err_buffer) outcome = 'buffer'
    if (ierror == spk_ok) outcome = 'ok'
  end function

  subroutine run()
    real(real64), pointer :: matrix(:, :)
    matrix(1:rows, 1:columns) => a%f8
    if (what == 'shift') then
      call spk_copy(a%f8(:columns - 1), a%f8(2:columns), ierror=ierror)
    else if (what == 'add') then
      call spk_copy(a%i4(:columns - 1), a%i4(2:columns), op=spk_sum, ierror=ierror)
    else if (rows > 1) then
      call with_b(matrix)
    else
      if (a%name == 'f8') call with_b(a%f8(:columns))
      if (a%name == 'f4') call with_b(a%f4(:columns))
      if (a%name == 'i4') call with_b(a%i4(:columns))
      if (a%name == 'u1') call with_b(a%u1(:columns))
    end if
  end subroutine

  subroutine with_b(first)
    type(*), dimension(..) :: first
    if (b%name == 'f8') call with_both(first, b%f8(:length))
    if (b%name == 'f4') call with_both(first, b%f4(:length))
    if (b%name == 'i4') call with_both(first, b%i4(:length))
    if (b%name == 'u1') call with_both(first, b%u1(:length))
  end subroutine

  subroutine with_both(first, second)
    type(*), dimension(..) :: first, second
    integer, allocatable :: given
    if (count >= 0) given = count
    if (what == 'pack') call datatype%pack(first, second, given, ierror)
    if (what == 'unpack') call datatype%unpack(second, first, given, ierror=ierror)
    if (what == 'copy') call spk_copy(first, second, ierror=ierror)
    if (what == 'cast') call spk_cast(first, second, ierror=ierror)
  end subroutine
end program
