"""How much effort each step may spend: the one table of budgets, each with its unit and its reason.

Work is counted and not timed, so that without a time limit a result is the same on any machine. `deadline.py` says what
happens when the time is up.
"""

# --- Shares of the time that is left, under a time limit ---

#: For a choice by evidence. The rest is for repeating it in the folds.
DECISION_SHARE = 0.7
#: A solver that the user names is the point of the call, so the folds get less.
DECISION_SHARE_WITH_A_NAMED_SOLVER = 0.9
#: For the local search, before any proof.
SEARCH_SHARE = 0.6
#: The same, where the user has named the solver.
SEARCH_SHARE_WITH_A_NAMED_SOLVER = 0.2
#: Of the search's time under cross-validation, for the five folds. The rest is for the fitting rows.
FOLD_SEARCH_SHARE = 0.75
#: For a proof. The rest is for checking and reporting its answer.
PROOF_SHARE = 0.9
#: For searching again after one round of cuts.
CUT_SHARE = 0.1
#: For one refit under rules with integer variables, which could otherwise take all the time.
RULED_REFIT_SHARE = 0.05

# --- Seconds ---

#: For all the proofs of a fit with time_limit="auto".
AUTO_PROOF_SECONDS = 10.0
#: How far past its deadline a step may run, if stopping on time would leave nothing to show.
GRACE_SECONDS = 0.1

# --- The local search, in multiplications. Some 4e9 take a second ---

#: For polishing the smallest sizes of one path, where the winner usually is.
POLISH_SMALLEST_WORK = 2e7
#: For polishing the sizes near the likely winner.
POLISH_NEAR_WINNER_WORK = 1e8
#: The lasso adds one column at a time. A size that would cost more is searched only at the L1 weight 0.
LASSO_WORK = 3e8
#: For one call of the search's kernel, so this much lies between two looks at the clock.
SEARCH_SLICE_WORK = 5e7
#: For one descent's fits under rules on coefficients, since no clock can stop a kernel.
DESCENT_SIDE_WORK = 200_000_000
#: After this, a quick fit under rules with integer variables takes the first solution that it has.
SIDE_FIT_WORK = 10_000_000
#: For one search for the least median of squares on given columns.
MEDIAN_SEARCH_WORK = 4e7

# --- Wide tables, in columns ---

#: With fewer, the nodes of bnb's wide tree cost far more than those of its other tree.
WIDE_TREE_COLUMNS = 100
#: A fit of more columns than this, and than rows, uses a working set. No working set draws many more.
WORKING_SET_COLUMNS = 2000
#: Up to this many columns with missing values are always in the working set. Guessing each takes milliseconds a fold.
WORKING_SET_INCOMPLETE = 500

# --- Finding forms and products ---

#: They are looked for on so many random rows of a longer table, which show any that would matter to a prediction.
FINDING_ROWS = 20_000
#: Or on so many for each level of the widest factor that may be merged, if that is more.
FINDING_ROWS_A_LEVEL = 100
#: In multiplications, for refitting the model after each term that is found.
FINDING_WORK = 4e9

# --- Tests of significance, in rows times squared columns. Some 6e9 take a second ---

#: Once the tests that failed add up to this, cross-validation prunes its leaders and cuts no more.
FAILED_TEST_WORK = 6e8
#: A choice by evidence tests in every fold. It screens a test this large first, and lets three fail.
COSTLY_TEST_WORK = 1e7

# --- Checks, in models checked ---

#: For improving a pruned model by single moves.
PRUNING_CHECKS = 20
#: For finding two runners-up that pass.
RUNNER_UP_CHECKS = 40
#: Once the time is up, each failure cuts the size of the next model that is checked to this share, so few are checked.
SIZE_AFTER_A_LATE_FAILURE = 0.75
#: Between two solves by a backend that cannot ask checks, since one solve costs as much as that.
CHECKS_A_SOLVE = 200
#: For finding any model at all that passes, which is a matter of seconds.
FIRST_MODEL_CHECKS = 50_000
#: Before that, for banning one failed model after another. Each ban takes a call of a solver.
FIRST_MODEL_BANS = 50

# --- One exact refit under rules with integer variables, in nodes. A node takes a millisecond or two ---

#: A search this short is brief, so it is finished even when the time is up.
BRIEF_REFIT_NODES = 8
#: A longer search is an error, which asks the user for simpler rules.
MOST_REFIT_NODES = 100_000

# --- Proofs, in nodes of bnb. A node takes about 10 microseconds ---

#: A node counts once more for each this many multiplications, which keeps node limits in step with time.
NODE_WORK = 60_000
#: What a check counts as.
NODES_A_CHECK = 30
#: What a node of the wide tree counts as, with its descent and its share of a pass over the table.
NODES_A_WIDE_NODE = 30
#: For the wide tree, before the other tree takes over a table that has more rows than columns.
WIDE_TRIAL_NODES = 2000
#: By default, for the wide tree in a fit on a working set.
WIDE_FIT_PROOF_NODES = 100_000
#: The same in `best_subset` with no time limit. A proof that is still open by then is seldom near its end.
WIDE_PROOF_NODES = 2_000_000
#: The most for each cell's quick proof, which on a small table proves them all.
QUICK_PROOF_NODES = 5000
#: A quick proof's nodes times the squared number of columns, so that a wide table gets fewer.
QUICK_PROOF_WORK = 400_000
#: For a first try at a proof, which tells whether to go on, and with which backend.
TRIAL_NODES = 20_000
#: By default a proof goes on only if it can close each share of its gap in so many nodes.
GAP_TRIALS = ((0.5, 30_000), (0.7, 150_000))
#: By default, for a proof that must ask the checks. That is 4,000 checks of a small model.
CHECKED_PROOF_NODES = 120_000

# --- Splitting one proof among workers ---

#: In nodes. A proof is split only if so many do not finish it, which take about as long as starting the workers.
UNSPLIT_NODES = 300_000
#: The same in seconds, for a backend that has no limit on nodes.
UNSPLIT_SECONDS = 2.0
#: With fewer seconds than this left, the workers would start too late to help.
LEAST_SPLIT_SECONDS = 5.0
#: In nodes, for a first look at a part, which closes it or tells how hard it is.
PROBE_NODES = 2000
#: Parts differ in their work a hundredfold. With so many for each worker, all finish at about the same time.
PARTS_A_WORKER = 16
#: The most parts that are cut, closed ones included, for each that is to be handed out. One process cuts them all.
CUTS_A_PART = 6

# --- Bounds within a proof, in multiplications ---

#: For tightening the perspective bound of one node.
PERSPECTIVE_WORK = 80_000_000
#: For proving a big M for least median of squares. Beyond it the model uses SOS1.
MEDIAN_BOUND_WORK = 1e8

# --- Which proofs the backend "auto" tries at all, in selections of terms ---

#: With more columns than rows there is no bound but enumeration. This many take bnb under a second.
ENUMERABLE = 30_000_000
#: The same for a general solver.
ENUMERABLE_BY_MILP = 500
#: For `best_subset` with no time limit: a matter of minutes.
ENUMERABLE_WITHOUT_TIME_LIMIT = 1e11
#: Selections times rows, under a plugin's loss. Beyond it a proof takes a solver more than seconds.
ROW_LOSS_PROOF_SIZE = 5e6
#: Selections times the sets of rows that can decide a least-median fit. Not far beyond, its bound stays at 0.
MEDIAN_PROOF_SIZE = 200_000
