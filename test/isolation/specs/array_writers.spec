# Writers of one array take turns. Each reads what the one before wrote, or fails with 40001; none is lost.

setup { SELECT afl_exec('create array a <v:int64>[i=0:199999]; store(build(<v:int64>[i=0:199999], 0), a)'); }
teardown { DROP FOREIGN TABLE IF EXISTS a, fresh; }

session one
setup { SET client_min_messages = warning; BEGIN; }
step add1 { DO $$ BEGIN PERFORM afl_exec('insert(project(apply(between(a, 0, 0), w, v + 1), w), a)'); END $$; }
step update1 { UPDATE a SET v = v + 1 WHERE i = 0; }
step create1 { DO $$ BEGIN PERFORM afl_exec('store(build(<v:int64>[i=0:9], 1), fresh)'); END $$; }
step savepoint1 { SAVEPOINT s; }
step back1 { ROLLBACK TO s; }
step commit1 { COMMIT; }
step rollback1 { ROLLBACK; }

session two
step committed2 { BEGIN ISOLATION LEVEL READ COMMITTED; }
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step add2 { DO $$ BEGIN PERFORM afl_exec('insert(project(apply(between(a, 0, 0), w, v + 10), w), a)'); END $$; }
step update2 { UPDATE a SET v = v + 10 WHERE i = 1; }
step update_far2 { UPDATE a SET v = v + 10 WHERE i = 150000; }
step create2 { DO $$ BEGIN PERFORM afl_exec('store(build(<v:int64>[i=0:9], 2), fresh)'); END $$; }
step commit2 { COMMIT; }
step total { SELECT sum(v), (SELECT array_agg(version_id) FROM afl('versions(a)')) AS versions FROM a; }
step total_fresh { SELECT sum(v), (SELECT count(*) FROM afl('versions(fresh)')) AS versions FROM fresh; }

permutation committed2 add1 add2 commit1 commit2 total
permutation repeatable2 add1 add2 commit1 commit2 total
permutation serializable2 add1 add2 commit1 commit2 total
permutation repeatable2 add1 add2 rollback1 commit2 total
permutation repeatable2 savepoint1 add1 add2 back1 commit2 add1 commit1 total
permutation committed2 update1 update2 commit1 commit2 total
permutation committed2 update1 update_far2 commit1 commit2 total
permutation committed2 create1 create2 commit1 commit2 total_fresh
