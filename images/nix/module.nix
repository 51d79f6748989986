flake:
{
  config,
  lib,
  pkgs,
  ...
}:
let
  cfg = config.services.fumehood;
  toml = pkgs.formats.toml { };
  stateDir = "/var/lib/fumehood";
  defaults = {
    state_dir = stateDir;
    downloads_dir = "${stateDir}/downloads";
  };
in
{
  options.services.fumehood = {
    enable = lib.mkEnableOption "Fumehood, a sandboxed browser for AI agents";
    package = lib.mkOption {
      type = lib.types.package;
      inherit (flake.packages.${pkgs.stdenv.hostPlatform.system}) default;
      defaultText = "the flake's own";
      description = "The package to run.";
    };
    arguments = lib.mkOption {
      type = lib.types.listOf lib.types.str;
      default = [ ];
      example = [ "--port=9000" ];
      description = "Options for `fumehood serve`.";
    };
    settings = lib.mkOption {
      inherit (toml) type;
      default = { };
      example.policy = "/etc/fumehood/sites.yaml";
      description = "Settings, as in docs/configuration.md. They are readable by all, so give keys as files.";
    };
  };

  config = lib.mkIf cfg.enable {
    environment = {
      systemPackages = [ cfg.package ];
      etc."fumehood/config.toml".source = toml.generate "fumehood.toml" (defaults // cfg.settings);
    };
    users = {
      groups.fumehood = { };
      users.fumehood = {
        isSystemUser = true;
        group = "fumehood";
        home = stateDir;
      };
    };
    systemd.services.fumehood = {
      description = "Fumehood";
      wantedBy = [ "multi-user.target" ];
      after = [ "network.target" ];
      restartTriggers = [ config.environment.etc."fumehood/config.toml".source ];
      serviceConfig = {
        ExecStart = lib.escapeShellArgs (
          [ (lib.getExe cfg.package) "serve" "--config=/etc/fumehood/config.toml" ] ++ cfg.arguments
        );
        User = "fumehood";
        StateDirectory = "fumehood";
        StateDirectoryMode = "0700";
        Restart = "on-failure";
        # The gateway stops its child processes itself, after in-flight calls finish.
        KillMode = "mixed";
        # Nothing here masks /proc or forbids namespaces, because the sandbox needs both.
        NoNewPrivileges = true;
        PrivateTmp = true;
        ProtectHome = true;
        ProtectSystem = "strict";
      };
    };
  };
}
