! Builds the MPI datatype of a stridepack type, in the MPI that this file is compiled against.
! SPDX-License-Identifier: MIT OR Apache-2.0
module stridepack_mpi
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use stridepack, only: spk_datatype
  implicit none
  private

  ! call spk_type_to_mpi(datatype, mpi_type [, ierror]) gives a new, committed type with the same type map and bounds,
  ! which the caller frees. `mpi_type` is a type(MPI_Datatype), or an integer for the older `mpi` module.
  public :: spk_type_to_mpi
  interface spk_type_to_mpi
    module procedure to_mpi_f08, to_mpi_integer
  end interface

  ! The spk_mpi_library of stridepack.h.
  type, bind(c) :: library_calls
    type(c_funptr) :: predefined, construct, measure, release
    integer(c_int) :: orders(2), distributions(4)
  end type

  interface
    integer(c_int) function c_export(handle, library, made) bind(c, name='spk_type_export')
      import :: c_int, c_int32_t, c_ptr, library_calls
      type(c_ptr), value :: handle
      type(library_calls), intent(in) :: library
      integer(c_int32_t), intent(out) :: made
    end function

    integer(c_int) function c_committed(mpi_code) bind(c, name='spk_type_export_committed')
      import :: c_int
      integer(c_int), value :: mpi_code
    end function

    subroutine c_stop() bind(c, name='spk_fortran_stop')
    end subroutine
  end interface

contains

  subroutine to_mpi_f08(datatype, mpi_type, ierror)
    type(spk_datatype), intent(in) :: datatype
    type(MPI_Datatype), intent(out) :: mpi_type
    integer, optional, intent(out) :: ierror
    type(library_calls) :: library
    integer(c_int32_t) :: made
    integer(c_int) :: code
    integer :: mpi_code
    library = library_calls(c_funloc(predefined), c_funloc(construct), c_funloc(measure), c_funloc(release), &
                            [MPI_ORDER_C, MPI_ORDER_FORTRAN], &
                            [MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_DFLT_DARG])
    code = c_export(datatype%c_handle(), library, made)
    mpi_type = MPI_DATATYPE_NULL
    if (code == 0) then
      mpi_type%MPI_VAL = made
      call MPI_Type_commit(mpi_type, mpi_code)
      code = c_committed(int(mpi_code, c_int))
      if (code /= 0) call MPI_Type_free(mpi_type)
    end if
    if (present(ierror)) then
      ierror = code
    else if (code /= 0) then
      call c_stop()
    end if
  end subroutine

  subroutine to_mpi_integer(datatype, mpi_type, ierror)
    type(spk_datatype), intent(in) :: datatype
    integer, intent(out) :: mpi_type
    integer, optional, intent(out) :: ierror
    type(MPI_Datatype) :: made
    call to_mpi_f08(datatype, made, ierror)
    mpi_type = made%MPI_VAL
  end subroutine

  ! Looks up a predefined MPI datatype by name. A number of a default kind maps to Fortran's default name, such as
  ! MPI_INTEGER for MPI_INT32_T, because that is what the peer's matching call will use.
  integer(c_int) function predefined(letters, length, handle) bind(c, name='spk_fortran_mpi_predefined')
    character(kind=c_char), intent(in) :: letters(*)
    integer(c_size_t), value :: length
    integer(c_int32_t), intent(out) :: handle
    character(length) :: name
    type(MPI_Datatype) :: found
    name = transfer(letters(:length), name)
    select case (name)
    case ('MPI_BYTE'); found = MPI_BYTE
    case ('MPI_PACKED'); found = MPI_PACKED
    case ('MPI_CHARACTER', 'MPI_CHAR'); found = MPI_CHARACTER
    case ('MPI_LOGICAL', 'MPI_LOGICAL4'); found = MPI_LOGICAL
    case ('MPI_INTEGER1', 'MPI_INT8_T'); found = MPI_INTEGER1
    case ('MPI_INTEGER2', 'MPI_INT16_T'); found = MPI_INTEGER2
    case ('MPI_INTEGER', 'MPI_INTEGER4', 'MPI_INT', 'MPI_INT32_T'); found = MPI_INTEGER
    case ('MPI_INTEGER8', 'MPI_INT64_T'); found = MPI_INTEGER8
    case ('MPI_REAL', 'MPI_REAL4', 'MPI_FLOAT'); found = MPI_REAL
    case ('MPI_DOUBLE_PRECISION', 'MPI_REAL8', 'MPI_DOUBLE'); found = MPI_DOUBLE_PRECISION
    case ('MPI_COMPLEX', 'MPI_COMPLEX8', 'MPI_C_FLOAT_COMPLEX'); found = MPI_COMPLEX
    case ('MPI_DOUBLE_COMPLEX', 'MPI_COMPLEX16', 'MPI_C_DOUBLE_COMPLEX'); found = MPI_DOUBLE_COMPLEX
    case default; found = MPI_DATATYPE_NULL
    end select
    handle = found%MPI_VAL
    predefined = merge(1, 0, found == MPI_DATATYPE_NULL)
  end function

  ! The cases are the SPK_COMBINER_ constants of stridepack.h.
  integer(c_int) function construct(combiner, i, addresses, handles, handle) bind(c, name='spk_fortran_mpi_construct')
    integer(c_int), value :: combiner
    integer(c_int), intent(in) :: i(*)
    integer(c_intptr_t), intent(in) :: addresses(*)
    integer(c_int32_t), intent(in) :: handles(*)
    integer(c_int32_t), intent(out) :: handle
    type(MPI_Datatype) :: old, made
    integer :: n, k, code
    made = MPI_DATATYPE_NULL
    if (combiner /= 9) old%MPI_VAL = handles(1)
    select case (combiner)
    case (1); call MPI_Type_dup(old, made, code)
    case (2); call MPI_Type_contiguous(i(1), old, made, code)
    case (3); call MPI_Type_vector(i(1), i(2), i(3), old, made, code)
    case (4); call MPI_Type_create_hvector(i(1), i(2), addresses(1), old, made, code)
    case (5); call MPI_Type_indexed(i(1), i(2:1 + i(1)), i(2 + i(1):1 + 2*i(1)), old, made, code)
    case (6); call MPI_Type_create_hindexed(i(1), i(2:1 + i(1)), addresses(:i(1)), old, made, code)
    case (7); call MPI_Type_create_indexed_block(i(1), i(2), i(3:2 + i(1)), old, made, code)
    case (8); call MPI_Type_create_hindexed_block(i(1), i(2), addresses(:i(1)), old, made, code)
    case (9)
      n = i(1)
      call MPI_Type_create_struct(n, i(2:1 + n), addresses(:n), [(MPI_Datatype(handles(k)), k=1, n)], made, code)
    case (10)
      n = i(1)
      call MPI_Type_create_subarray(n, i(2:1 + n), i(2 + n:1 + 2*n), i(2 + 2*n:1 + 3*n), i(2 + 3*n), old, made, code)
    case (11)
      n = i(3)
      call MPI_Type_create_darray(i(1), i(2), n, i(4:3 + n), i(4 + n:3 + 2*n), i(4 + 2*n:3 + 3*n), &
                                  i(4 + 3*n:3 + 4*n), i(4 + 4*n), old, made, code)
    case (12); call MPI_Type_create_resized(old, addresses(1), addresses(2), made, code)
    case default; code = MPI_ERR_TYPE
    end select
    handle = made%MPI_VAL
    construct = code
  end function

  integer(c_int) function measure(handle, measures) bind(c, name='spk_fortran_mpi_measure')
    integer(c_int32_t), value :: handle
    integer(c_int64_t), intent(out) :: measures(3)
    integer(MPI_ADDRESS_KIND) :: lb, extent
    integer :: bytes, code
    call MPI_Type_get_extent(MPI_Datatype(handle), lb, extent, code)
    if (code == MPI_SUCCESS) call MPI_Type_size(MPI_Datatype(handle), bytes, code)
    if (code == MPI_SUCCESS) measures = [integer(c_int64_t) :: lb, extent, bytes]
    measure = code
  end function

  subroutine release(handle) bind(c, name='spk_fortran_mpi_release')
    integer(c_int32_t), value :: handle
    type(MPI_Datatype) :: mpi_type
    mpi_type%MPI_VAL = handle
    call MPI_Type_free(mpi_type)
  end subroutine
end module
