CREATE EXTENSION scidb_pg;
\timing on

\echo
\echo 'Loading the relief of the Earth (9.3 million cells), a monthly ocean climatology, and 11 years of winds.'
SELECT afl_exec($$
  store(cast(read_netcdf('/usr/share/ferret-vis/data/etopo5.cdf'),
             (ETOPO05_Y, lat), (ETOPO05_X, lon), (ROSE, height)), relief);
  store(cast(read_netcdf('/usr/share/ferret-vis/data/coads_climatology.cdf', 'SST'),
             (TIME, time), (COADSY, lat), (COADSX, lon), (SST, sst)), ocean);
  store(cast(read_netcdf('/usr/share/ferret-vis/data/monthly_navy_winds.cdf'),
             (TIME, time), (FNOCY, lat), (FNOCX, lon), (UWND, u), (VWND, v)), winds)
$$) \g /dev/null
