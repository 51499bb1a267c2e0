structure_advice <- function(solver) NULL
