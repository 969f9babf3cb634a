/* The micro:bit v1's nRF51822. FLASH is the image's budget, so a larger one does not link.
   The other 144 KB hold snapshots. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 112K
  /* Below everything else, so that an overflow faults and cannot spoil a model. */
  STACK : ORIGIN = 0x20000000, LENGTH = 5888
  RAM   : ORIGIN = 0x20001700, LENGTH = 16K - 5888
}

_stack_end = ORIGIN(STACK);
_stack_start = ORIGIN(STACK) + LENGTH(STACK);
