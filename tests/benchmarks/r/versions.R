packages <- c("MASS", "fastglm", "fixest", "glmmTMB", "lme4", "pscl", "sandwich")
installed <- packages[nzchar(vapply(packages, function(name) system.file(package = name), ""))]
versions <- vapply(installed, function(name) paste(name, packageVersion(name)), "")
cat(format(getRversion()), versions, basename(extSoftVersion()[["BLAS"]]), sep = ", ")
