! stridepack for Fortran 2018, with gfortran or flang. SPDX-License-Identifier: MIT OR Apache-2.0
!
! Compile this file with your program, and link libstridepack. Every procedure takes an optional `ierror`, which gets
! spk_ok or an spk_err_ code. Without it, a failure prints its message and stops the program. A call that fails has
! written nothing.
module stridepack
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: spk_pack, spk_unpack, spk_copy, spk_cast, spk_last_error
  public :: spk_type_parse, spk_type_section, spk_type_components, spk_type_contiguous, spk_type_vector
  public :: spk_type_indexed, spk_type_indexed_block, spk_type_subarray, spk_type_struct, spk_type_resized

  ! The codes and the operations have the values of stridepack.h.
  integer(c_int), parameter, public :: spk_ok = 0, spk_err_argument = 1, spk_err_notation = 2, spk_err_overflow = 3, &
    spk_err_limit = 4, spk_err_buffer = 5, spk_err_overlap = 6, spk_err_memory = 7, spk_err_signature = 11, &
    spk_err_op = 12
  integer(c_int), parameter, public :: spk_sum = 33, spk_min = 34, spk_max = 35, spk_prod = 36, spk_band = 40, &
    spk_bor = 41, spk_bxor = 42, spk_land = 48, spk_lor = 49, spk_lxor = 50, spk_replace = 60

  ! A layout that is kept. It frees itself, and assignment shares it.
  type, public :: spk_datatype
    private
    ! As spk_type_c2f gives it, or 0.
    integer(c_int32_t) :: handle = 0
    ! The address of the variable that holds a reference. Fortran also copies values without assignment, as in an array
    ! constructor, and such a copy must not release that reference.
    integer(c_intptr_t) :: holder = 0
  contains
    procedure :: pack => pack_items, unpack => unpack_items
    procedure :: size => size_of, extent => extent_of, notation => notation_of, c_handle
    procedure, private :: assign
    generic :: assignment(=) => assign
    final :: release
  end type

  type(spk_datatype), parameter, public :: spk_byte = spk_datatype(583), spk_character = spk_datatype(542), &
    spk_logical = spk_datatype(536), spk_integer1 = spk_datatype(705), spk_integer2 = spk_datatype(713), &
    spk_integer4 = spk_datatype(721), spk_integer8 = spk_datatype(729), spk_real4 = spk_datatype(722), &
    spk_real8 = spk_datatype(730), spk_complex8 = spk_datatype(731), spk_complex16 = spk_datatype(739)

  ! These go straight to the library, so that a section is never copied on the way.
  interface
    ! Gathers a section into the start of a contiguous buffer, in array element order. The buffer has the section's type,
    ! or is one-byte integers or characters.
    subroutine spk_pack(section, buffer, ierror) bind(c, name='spk_fortran_pack')
      import :: c_int
      type(*), dimension(..), intent(in) :: section
      type(*), dimension(..), intent(inout) :: buffer
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    ! The reverse. With `op`, such as spk_sum, each value is combined with the one in the section.
    subroutine spk_unpack(buffer, section, op, ierror) bind(c, name='spk_fortran_unpack')
      import :: c_int
      type(*), dimension(..), intent(in) :: buffer
      type(*), dimension(..), intent(inout) :: section
      integer(c_int), optional, intent(in) :: op
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    ! to = reshape(from, shape(to), order=order), for two arrays of one type.
    subroutine spk_copy(from, to, order, op, ierror) bind(c, name='spk_fortran_copy')
      import :: c_int
      type(*), dimension(..), intent(in) :: from
      type(*), dimension(..), intent(inout) :: to
      type(*), dimension(..), optional, intent(in) :: order
      integer(c_int), optional, intent(in) :: op
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    ! As spk_copy, but converts each number to the type and kind of `to`.
    subroutine spk_cast(from, to, order, ierror) bind(c, name='spk_fortran_cast')
      import :: c_int
      type(*), dimension(..), intent(in) :: from
      type(*), dimension(..), intent(inout) :: to
      type(*), dimension(..), optional, intent(in) :: order
      integer(c_int), optional, intent(out) :: ierror
    end subroutine
  end interface

  interface
    subroutine report(code, ierror) bind(c, name='spk_fortran_report')
      import :: c_int
      integer(c_int), value :: code
      integer(c_int), optional, intent(out) :: ierror
    end subroutine

    integer(c_int) function c_refuse(message) bind(c, name='spk_fortran_refuse')
      import :: c_int, c_char
      character(kind=c_char), intent(in) :: message(*)
    end function

    integer(c_int) function c_move(handle, count, array, buffer, op) bind(c, name='spk_fortran_move')
      import :: c_int, c_int64_t, c_ptr
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: count
      type(*), dimension(..) :: array, buffer
      integer(c_int), optional, intent(in) :: op
    end function

    integer(c_int) function c_part(whole, part, made) bind(c, name='spk_fortran_part')
      import :: c_int, c_ptr
      type(*), dimension(..), intent(in) :: whole, part
      type(c_ptr), intent(out) :: made
    end function

    integer(c_int) function c_parse(notation, made) bind(c, name='spk_type_parse')
      import :: c_int, c_char, c_ptr
      character(kind=c_char), intent(in) :: notation(*)
      type(c_ptr), intent(out) :: made
    end function

    integer(c_int) function c_construct(combiner, integer_count, integers, type_count, types, made) &
        bind(c, name='spk_fortran_construct')
      import :: c_int, c_int64_t, c_size_t, c_ptr
      integer(c_int), value :: combiner
      integer(c_size_t), value :: integer_count, type_count
      integer(c_int64_t), intent(in) :: integers(*)
      type(c_ptr), intent(in) :: types(*)
      type(c_ptr), intent(out) :: made
    end function

    integer(c_int) function c_size(handle, bytes) bind(c, name='spk_type_size')
      import :: c_int, c_int64_t, c_ptr
      type(c_ptr), value :: handle
      integer(c_int64_t), intent(out) :: bytes
    end function

    integer(c_int) function c_extent(handle, lb, extent) bind(c, name='spk_type_extent')
      import :: c_int, c_int64_t, c_ptr
      type(c_ptr), value :: handle
      integer(c_int64_t), intent(out) :: lb, extent
    end function

    integer(c_int) function c_notation(handle, text, room, length) bind(c, name='spk_type_notation')
      import :: c_int, c_char, c_size_t, c_ptr
      type(c_ptr), value :: handle
      character(kind=c_char), optional, intent(inout) :: text(*)
      integer(c_size_t), value :: room
      integer(c_size_t), intent(out) :: length
    end function

    integer(c_int) function c_c2f(handle, number) bind(c, name='spk_type_c2f')
      import :: c_int, c_int32_t, c_ptr
      type(c_ptr), value :: handle
      integer(c_int32_t), intent(out) :: number
    end function

    pure type(c_ptr) function c_f2c(number) bind(c, name='spk_type_f2c')
      import :: c_int32_t, c_ptr
      integer(c_int32_t), value :: number
    end function

    integer(c_int) function c_retain(handle) bind(c, name='spk_type_retain')
      import :: c_int, c_ptr
      type(c_ptr), value :: handle
    end function

    subroutine c_free(handle) bind(c, name='spk_type_free')
      import :: c_ptr
      type(c_ptr), value :: handle
    end subroutine

    type(c_ptr) function c_last_error() bind(c, name='spk_last_error')
      import :: c_ptr
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import :: c_size_t, c_ptr
      type(c_ptr), value :: text
    end function
  end interface

  integer, parameter :: long = c_int64_t
  integer(c_int), parameter :: contiguous_combiner = 2, vector_combiner = 3, indexed_combiner = 5, &
    indexed_block_combiner = 7, struct_combiner = 9, subarray_combiner = 10, resized_combiner = 12
  integer, parameter :: fortran_order = 1

contains

  ! The cause and the fix of this thread's last failure.
  function spk_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_last_error(), letters, [c_strlen(c_last_error())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

  ! From notation, such as 'real8(0:65, 0:65)(1, 1:64)'.
  subroutine spk_type_parse(notation, newtype, ierror)
    character(*), intent(in) :: notation
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    type(c_ptr) :: made
    integer(c_int) :: code
    code = c_parse(notation//c_null_char, made)
    call finish(code, made, newtype, ierror)
  end subroutine

  ! A section of a contiguous array, as in spk_type_section(a, a(1, :, :), face). It applies to any array like `a`.
  subroutine spk_type_section(array, section, newtype, ierror)
    type(*), dimension(..), intent(in) :: array, section
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    type(c_ptr) :: made
    integer(c_int) :: code
    code = c_part(array, section, made)
    call finish(code, made, newtype, ierror)
  end subroutine

  ! Some components of a derived type, as in spk_type_components(p(1), moving, p(1)%x, p(1)%id). An item is one record.
  subroutine spk_type_components(record, newtype, c1, c2, c3, c4, c5, c6, c7, c8, ierror)
    type(*), dimension(..), intent(in) :: record, c1
    type(spk_datatype), intent(inout) :: newtype
    type(*), dimension(..), optional, intent(in) :: c2, c3, c4, c5, c6, c7, c8
    integer(c_int), optional, intent(out) :: ierror
    type(c_ptr) :: parts(8)
    integer(c_int) :: code
    integer :: n, i
    n = 0
    code = spk_ok
    call add_part(record, c1, parts, n, code)
    if (present(c2)) call add_part(record, c2, parts, n, code)
    if (present(c3)) call add_part(record, c3, parts, n, code)
    if (present(c4)) call add_part(record, c4, parts, n, code)
    if (present(c5)) call add_part(record, c5, parts, n, code)
    if (present(c6)) call add_part(record, c6, parts, n, code)
    if (present(c7)) call add_part(record, c7, parts, n, code)
    if (present(c8)) call add_part(record, c8, parts, n, code)
    ! Each part has its displacement within it, and the bounds of the record.
    if (code == spk_ok) then
      call construct(struct_combiner, int([n, (1, i=1, n), (0, i=1, n)], long), parts(:n), newtype, ierror)
    else
      call report(code, ierror)
    end if
    do i = 1, n
      call c_free(parts(i))
    end do
  end subroutine

  ! Appends a component's type to the `n` parts, unless an earlier one has failed.
  subroutine add_part(record, component, parts, n, code)
    type(*), dimension(..), intent(in) :: record, component
    type(c_ptr), intent(inout) :: parts(:)
    integer, intent(inout) :: n
    integer(c_int), intent(inout) :: code
    if (code == spk_ok) code = c_part(record, component, parts(n + 1))
    if (code == spk_ok) n = n + 1
  end subroutine

  subroutine spk_type_contiguous(count, oldtype, newtype, ierror)
    integer, intent(in) :: count
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    call construct(contiguous_combiner, [int(count, long)], [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! `count` blocks of `blocklength` items, whose starts are `stride` items apart.
  subroutine spk_type_vector(count, blocklength, stride, oldtype, newtype, ierror)
    integer, intent(in) :: count, blocklength, stride
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    call construct(vector_combiner, int([count, blocklength, stride], long), [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! Blocks of their own lengths, which start at these indices. The first item has index 1.
  subroutine spk_type_indexed(blocklengths, indices, oldtype, newtype, ierror)
    integer, intent(in) :: blocklengths(:), indices(:)
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    if (is_refused(size(blocklengths) /= size(indices), '`blocklengths` and `indices` differ in size', ierror)) return
    call construct(indexed_combiner, [size(indices, kind=long), int(blocklengths, long), indices - 1_long], &
                   [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! As spk_type_indexed, with one length for every block.
  subroutine spk_type_indexed_block(blocklength, indices, oldtype, newtype, ierror)
    integer, intent(in) :: blocklength, indices(:)
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    call construct(indexed_block_combiner, [size(indices, kind=long), int(blocklength, long), indices - 1_long], &
                   [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! A box of `subsizes` items in an array of `sizes`, whose corner has the indices `starts`, from 1.
  subroutine spk_type_subarray(sizes, subsizes, starts, oldtype, newtype, ierror)
    integer, intent(in) :: sizes(:), subsizes(:), starts(:)
    type(spk_datatype), intent(in) :: oldtype
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    if (is_refused(size(subsizes) /= size(sizes) .or. size(starts) /= size(sizes), &
                   '`sizes`, `subsizes` and `starts` differ in size', ierror)) return
    if (is_refused(any(starts < 1 .or. starts - 1_long + subsizes > sizes), &
                   'the box passes the bounds of the array; `starts` count from 1', ierror)) return
    call construct(subarray_combiner, int([size(sizes), sizes, subsizes, starts - 1, fortran_order], long), &
                   [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! Blocks of their own lengths and types, at displacements in bytes, from 0.
  subroutine spk_type_struct(blocklengths, displacements, types, newtype, ierror)
    integer, intent(in) :: blocklengths(:)
    integer(long), intent(in) :: displacements(:)
    type(spk_datatype), intent(in) :: types(:)
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    integer :: i
    if (is_refused(size(blocklengths) /= size(types) .or. size(displacements) /= size(types), &
                   '`blocklengths`, `displacements` and `types` differ in size', ierror)) return
    call construct(struct_combiner, [size(types, kind=long), int(blocklengths, long), displacements], &
                   [(c_f2c(types(i)%handle), i=1, size(types))], newtype, ierror)
  end subroutine

  ! The same data with another lower bound and extent, in bytes.
  subroutine spk_type_resized(oldtype, lb, extent, newtype, ierror)
    type(spk_datatype), intent(in) :: oldtype
    integer(long), intent(in) :: lb, extent
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    call construct(resized_combiner, [lb, extent], [oldtype%c_handle()], newtype, ierror)
  end subroutine

  ! Gathers `count` items, by default one, from a contiguous array into the start of a buffer.
  subroutine pack_items(self, array, buffer, count, ierror)
    class(spk_datatype), intent(in) :: self
    type(*), dimension(..), intent(in) :: array
    type(*), dimension(..), intent(inout) :: buffer
    integer, optional, intent(in) :: count
    integer(c_int), optional, intent(out) :: ierror
    call report(c_move(self%c_handle(), items(count), array, buffer), ierror)
  end subroutine

  ! The reverse. With `op`, each value is combined with the one in the array.
  subroutine unpack_items(self, buffer, array, count, op, ierror)
    class(spk_datatype), intent(in) :: self
    type(*), dimension(..), intent(in) :: buffer
    type(*), dimension(..), intent(inout) :: array
    integer, optional, intent(in) :: count
    integer(c_int), optional, intent(in) :: op
    integer(c_int), optional, intent(out) :: ierror
    integer(c_int) :: chosen
    chosen = spk_replace
    if (present(op)) chosen = op
    call report(c_move(self%c_handle(), items(count), array, buffer, chosen), ierror)
  end subroutine

  ! The bytes that one item packs to.
  integer(long) function size_of(self) result(bytes)
    class(spk_datatype), intent(in) :: self
    call report(c_size(self%c_handle(), bytes))
  end function

  ! The bytes from one item to the next.
  integer(long) function extent_of(self) result(bytes)
    class(spk_datatype), intent(in) :: self
    integer(long) :: lb
    call report(c_extent(self%c_handle(), lb, bytes))
  end function

  function notation_of(self) result(text)
    class(spk_datatype), intent(in) :: self
    character(:), allocatable :: text
    integer(c_size_t) :: length
    call report(c_notation(self%c_handle(), room=0_c_size_t, length=length))
    allocate (character(length + 1) :: text)
    call report(c_notation(self%c_handle(), text, len(text, c_size_t), length))
    text = text(:length)
  end function

  ! The `spk_type *` for the C interface. It is valid while the type is.
  pure type(c_ptr) function c_handle(self)
    class(spk_datatype), intent(in) :: self
    c_handle = c_f2c(self%handle)
  end function

  impure elemental subroutine assign(self, other)
    class(spk_datatype), intent(inout) :: self
    type(spk_datatype), intent(in) :: other
    integer(c_int32_t) :: handle
    handle = other%handle
    if (handle /= 0) call report(c_retain(c_f2c(handle)))
    call hold(self, handle)
  end subroutine

  ! Takes over one reference to `handle`.
  subroutine hold(self, handle)
    type(spk_datatype), intent(inout), target :: self
    integer(c_int32_t), intent(in) :: handle
    call release(self)
    self%handle = handle
    self%holder = transfer(c_loc(self), self%holder)
  end subroutine

  impure elemental subroutine release(self)
    type(spk_datatype), intent(inout), target :: self
    if (self%holder /= transfer(c_loc(self), self%holder)) return
    call c_free(c_f2c(self%handle))
    self%handle = 0
    self%holder = 0
  end subroutine

  ! `integers` are the constructor's arguments, as spk_type_get_contents lists them.
  subroutine construct(combiner, integers, types, newtype, ierror)
    integer(c_int), intent(in) :: combiner
    integer(long), intent(in) :: integers(:)
    type(c_ptr), intent(in) :: types(:)
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    type(c_ptr) :: made
    integer(c_int) :: code
    code = c_construct(combiner, size(integers, kind=c_size_t), integers, size(types, kind=c_size_t), types, made)
    call finish(code, made, newtype, ierror)
  end subroutine

  ! Ends a constructor, whose C function has returned `code`.
  subroutine finish(code, made, newtype, ierror)
    integer(c_int), value :: code
    type(c_ptr), intent(in) :: made
    type(spk_datatype), intent(inout) :: newtype
    integer(c_int), optional, intent(out) :: ierror
    integer(c_int32_t) :: handle
    if (code == spk_ok) then
      code = c_c2f(made, handle)
      if (code == spk_ok) call hold(newtype, handle)
      if (code /= spk_ok) call c_free(made)
    end if
    call report(code, ierror)
  end subroutine

  logical function is_refused(is_wrong, message, ierror)
    logical, intent(in) :: is_wrong
    character(*), intent(in) :: message
    integer(c_int), optional, intent(out) :: ierror
    is_refused = is_wrong
    if (is_wrong) call report(c_refuse(message//c_null_char), ierror)
  end function

  integer(long) function items(count)
    integer, optional, intent(in) :: count
    items = 1
    if (present(count)) items = count
  end function
end module
