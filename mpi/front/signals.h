/* Sharing signals with the Go runtime. The caller of both has every signal blocked. */

/* Before the core is loaded. */
void signals_prepare(void);
/* After that, whether or not it could be. */
void signals_take_over(void);
