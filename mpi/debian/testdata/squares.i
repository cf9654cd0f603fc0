// Rank 0 has every rank square its number, and adds up the answers.
mp_exec, "total = mp_handin(mp_rank * mp_rank)";
write, format="the squares add up to %d\n", total;
quit;
