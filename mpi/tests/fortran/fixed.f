C     The include files are good in fixed form, to the standard.
      PROGRAM FIXED
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INCLUDE 'mpif-ext.h'
      END
