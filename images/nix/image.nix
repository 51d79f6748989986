# An alternative to the image of images/Dockerfile: `docker load < result`, then `docker compose up --no-build`.
{
  lib,
  cacert,
  coreutils,
  dockerTools,
  fumehood,
}:
dockerTools.buildLayeredImage {
  name = "fumehood";
  tag = "local";
  fakeRootCommands = ''
    mkdir -p etc tmp workspace downloads run/fumehood var/lib/fumehood
    chmod 1777 tmp
    chmod 700 var/lib/fumehood
    chown 10001:10001 downloads run/fumehood var/lib/fumehood
    printf '%s\n' gate:x:10001:10001::/tmp:/noshell cell:x:10002:10002::/tmp:/noshell >etc/passwd
    printf '%s\n' gate:x:10001: cell:x:10002: >etc/group
  '';
  config = {
    Cmd = [ "fumehood" "serve" "--host" "0.0.0.0" "--operator-host" "0.0.0.0" ];
    User = "10001:10001";
    Labels."org.opencontainers.image.title" = "fumehood";
    Env = lib.mapAttrsToList (name: value: "${name}=${value}") (
      fumehood.variables
      // {
        PATH = lib.makeBinPath ([ fumehood fumehood.python coreutils ] ++ fumehood.programs);
        HOME = "/tmp";
        LANG = "C.UTF-8";
        SSL_CERT_FILE = "${cacert}/etc/ssl/certs/ca-bundle.crt";
        FUMEHOOD_STATE_DIR = "/var/lib/fumehood";
      }
    );
    Healthcheck = {
      Test = [ "CMD" "fumehood-healthcheck" ];
      Interval = 10 * 1000 * 1000 * 1000;
    };
  };
}
