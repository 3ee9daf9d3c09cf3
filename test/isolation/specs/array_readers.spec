# A reader never waits for a writer and reads one snapshot, whatever becomes of its version.

setup { SELECT afl_exec('store(build(<v:int64>[i=0:999], 1), a)'); }
teardown { DROP FOREIGN TABLE IF EXISTS a, b; }

session reader
setup { SET client_min_messages = warning; }
step committed { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step read { SELECT v_sum FROM afl('sum(a, v)'); }
step read_first { SELECT * FROM a WHERE i = 0; }
step read_b { SELECT sum(v) FROM b; }
step write_b { DO $$ BEGIN PERFORM afl_exec('store(a, b)'); END $$; }
step write_a { DO $$ BEGIN PERFORM afl_exec('delete(a, i = 0)'); END $$; }
step done { COMMIT; }

session writer
step begin { BEGIN; }
step begin_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step store { DO $$ BEGIN PERFORM afl_exec('store(build(a, 2), a)'); END $$; }
step prune { DO $$ BEGIN PERFORM afl_exec('remove_versions(a)'); END $$; }
step vacuum { VACUUM "a$chunks"; }
step widen { DO $$ BEGIN PERFORM afl_exec('add_attributes(a, <w:int64 default 7>)'); END $$; }
step create_b { DO $$ BEGIN PERFORM afl_exec('store(build(a, 5), b)'); END $$; }
step copy_b { DO $$ BEGIN PERFORM afl_exec('store(b, a)'); END $$; }
step remove { DO $$ BEGIN PERFORM afl_exec('remove(a)'); END $$; }
step lock { DO $$ BEGIN PERFORM afl_exec('lock_arrays(true)'); END $$; }
step unlock { DO $$ BEGIN PERFORM afl_exec('lock_arrays(false)'); END $$; }
step commit { COMMIT; }

permutation committed begin store read commit read done
permutation repeatable read store prune vacuum read done read
permutation store repeatable prune write_a done
permutation repeatable widen read_first done
permutation repeatable create_b read_b done
permutation committed read remove read done
permutation begin remove write_a commit
permutation lock read write_a unlock read

# Each reads the array that the other writes, so no order of the two gives this result.
permutation create_b serializable begin_serializable write_b copy_b done commit
